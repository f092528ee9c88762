"""report.html in headless Chromium."""

import re
import shutil
from dataclasses import replace

import pytest
from playwright.sync_api import sync_playwright

from stress.record import events as ev
from stress.report import write_reports
from tests.report.saved_runs import (
    GAP_AT,
    frozen,
    healthy,
    new_run,
    proxied,
    save,
    save_cut_short,
    save_log,
)

MARKUP = "</script><img src=x onerror=document.title='run'><!--<script>"


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if not (path := path or shutil.which("google-chrome")):
        pytest.fail("These tests need Chromium. On Debian: apt-get install chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    run = new_run(tmp_path_factory.mktemp("reports"))
    save(run, "healthy", healthy())
    save_cut_short(run, "killed", healthy(), at=10)
    failed = save(run, f"frozen[{MARKUP}]", frozen(step=MARKUP))
    lines = [(1, "long before"), (GAP_AT - 0.5, f"just before {MARKUP}"), (GAP_AT + 1, "after")]
    save_log(run, failed, "c-0.previous.log", lines)
    others = [replace(e, cluster="d") for e in healthy() if getattr(e, "cluster", "")]
    save(run, "two_clusters", [*healthy(), *others])
    save(run, "no_cluster", [healthy()[0], ev.End(t=2)], verdict="pass", checks=[])
    save(run, "proxied", proxied(MARKUP), verdict="pass", checks=[])
    return write_reports(run)


@pytest.fixture(scope="module")
def tab(browser):
    return browser.new_page(viewport={"width": 1280, "height": 900})


@pytest.fixture
def page(tab, report):
    """Any error in the page, or request beyond its own file, fails the test."""
    troubles = []
    listeners = {
        "pageerror": lambda error: troubles.append(error),
        "console": lambda message: troubles.append(message.text),
        "request": lambda r: r.url.startswith(report.as_uri()) or troubles.append(r.url),
    }
    tab.goto("about:blank")
    for event, listener in listeners.items():
        tab.on(event, listener)
    tab.goto(report.as_uri())
    yield tab
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert troubles == []


def shown(page):
    return [float(t) for t in re.findall(r"[\d.]+", page.inner_text("#s0 output"))]


def point_at(page, selector):
    shape = page.locator(selector).first
    shape.scroll_into_view_if_needed()
    box = shape.bounding_box()
    middle = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    page.mouse.move(*middle)
    return middle


def test_failures_come_first_and_every_scenario_is_drawn(page):
    badges = page.locator(".scenario h3 .badge").all_inner_texts()
    assert badges == ["✕ fail", "? inconclusive", *["✓ pass"] * 4]
    assert "write-gap failed at 17.0" in page.inner_text("section >> nth=0")
    assert page.locator(".chart").count() == 6
    assert page.locator('#s3 [data-row="write latency"]').count() == 2


def test_one_axis_holds_members_steps_faults_writes_and_cpu(page):
    def states(pod):
        return page.locator(f'#s0 [data-row="{pod}"] rect').evaluate_all(
            "shapes => shapes.map(shape => shape.classList[0])"
        )

    assert states("c-0") == ["leader", "down", "voter"]
    assert states("c-3") == ["learner", "voter"]
    for style in ("step", "fault", "election", "write", "unacked", "over", "cpu-node", "cpu-etcd"):
        assert page.locator(f"#s0 .chart .{style}").first.bounding_box()["width"] > 0
    assert "kill of c-0" in page.text_content('#s0 [data-row="faults"]')
    fault, down = (page.locator(f"#s0 .chart .{s}").first.bounding_box() for s in ("fault", "down"))
    assert fault["x"] == pytest.approx(down["x"], abs=1.5)


def test_hovering_gives_values(page):
    point_at(page, "#s0 .chart .over")
    assert re.search(r"gap of 30\d\d ms, OVER its budget of 1000 ms", page.inner_text("#tooltip"))
    point_at(page, "#s0 .chart .cpu-node")
    assert "node: 1.00 cores\netcd: 0.50 cores" in page.inner_text("#tooltip")
    point_at(page, "#s2 .chart .write")
    assert "acknowledged in 5 ms" in page.inner_text("#tooltip")


def test_a_click_zooms_into_a_gap_a_drag_further_and_all_goes_back(page):
    whole = shown(page)
    page.mouse.click(*point_at(page, "#s0 .chart .over"))
    assert shown(page) == pytest.approx([GAP_AT - 3, GAP_AT + 6], abs=0.2)
    x, y = point_at(page, "#s0 .chart .over")
    page.mouse.down()
    page.mouse.move(x + 100, y)
    page.mouse.up()
    start, end = shown(page)
    assert GAP_AT + 1.4 < start < end < GAP_AT + 3
    page.click("#s0 button:text-is('All')")
    assert shown(page) == whole


def test_a_failure_links_to_its_moment_and_the_logs_around_it(page):
    page.click("#failures a.moment")
    page.wait_for_selector("#s0 details[open] .log")
    assert shown(page) == pytest.approx([GAP_AT - 3, GAP_AT + 6], abs=0.2)
    assert 0 <= page.locator("#s0 .chart").bounding_box()["y"] < 300
    lines = page.locator("#s0 details[open] .log td:last-child").all_inner_texts()
    assert lines == [f"just before {MARKUP}", "▶ write-gap", "after"]


def test_names_and_log_lines_stay_text(page):
    point_at(page, "#s0 .chart .step")
    assert MARKUP in page.inner_text("#tooltip")
    assert MARKUP in page.inner_text("#s0 h3")
    assert page.locator("img").count() == 0


def test_the_operators_calls_have_a_lane_and_a_gap_names_the_write_before_it(page):
    assert page.locator('[data-row="API calls"]').count() == 1
    for selector, told in {
        ".call-written": f"17.00 s: delete services {MARKUP}: 200",
        ".call-failed": "update etcdclusters/status c: 409, failed",
        ".call-injected": "create pods c-3: 500, disturbed by a fault",
        ".over": f"the operator's last write was delete services {MARKUP}, at 17.00 s",
    }.items():
        point_at(page, f"#s5 .chart {selector}")
        assert told in page.inner_text("#tooltip")
    assert page.locator("#s5 .chart .running").count() == 2
    assert page.locator("img").count() == 0


def test_a_record_cut_short_is_drawn_as_far_as_it_goes(page):
    assert "cut short at 10.0 s" in page.inner_text("#s1")
    assert page.locator("#s1 .chart .leader").count() == 1


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_text_stands_out_in_light_and_dark(page, scheme):
    def luminance(selector, name):
        color = page.eval_on_selector(selector, f"node => getComputedStyle(node).{name}")
        red, green, blue = ((int(part) / 255) ** 2.2 for part in re.findall(r"\d+", color))
        return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05

    page.emulate_media(color_scheme=scheme)
    card = luminance(".card", "backgroundColor")
    assert (card > 0.5) == (scheme == "light")
    for ink in (
        luminance(".chart text.scale", "fill"),
        luminance(".chart .leader", "fill"),
        luminance(".card a", "color"),
    ):
        assert max(ink, card) / min(ink, card) >= 4.5
