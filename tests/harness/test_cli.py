import argparse
import shlex
import signal

import pytest

from stress import cli
from stress.cluster.kind import lifecycle

PARSER = cli._parser()
(COMMANDS,) = (a.choices for a in PARSER._actions if isinstance(a, argparse._SubParsersAction))


class Started(BaseException):
    pass


@pytest.fixture(autouse=True)
def nothing_can_start(tmp_path, monkeypatch):
    """The reaper is the first thing that any command starts."""

    def start(*_, **__):
        raise Started

    monkeypatch.setattr(lifecycle, "Reaper", start)
    monkeypatch.chdir(tmp_path)
    handler = signal.getsignal(signal.SIGTERM)
    yield
    signal.signal(signal.SIGTERM, handler)


def example_in_help(words, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "300")
    with pytest.raises(SystemExit) as exited:
        cli.main([*words, "--help"])
    assert exited.value.code == 0
    return shlex.split(capsys.readouterr().out.partition("example: ")[2])


def test_the_top_help_has_an_example(capsys, monkeypatch):
    program, command, *_ = example_in_help([], capsys, monkeypatch)
    assert program == "etcd-stress"
    assert command in COMMANDS


@pytest.mark.parametrize("command", COMMANDS)
def test_each_commands_help_has_an_example_that_it_accepts(command, capsys, monkeypatch):
    example = example_in_help([command], capsys, monkeypatch)
    assert example[:2] == ["etcd-stress", command]
    if command != "run":  # whose arguments are pytest's
        assert PARSER.parse_args(example[1:]).command == command


def test_up_refuses_a_kubeconfig_that_it_did_not_write(tmp_path, capsys):
    theirs = tmp_path / "config"
    theirs.write_text("kind: Config\n")
    assert cli.main(["up", f"--kubeconfig={theirs}"]) == cli.BAD_INPUT
    assert "is not ours" in capsys.readouterr().err
    assert theirs.read_text() == "kind: Config\n"


@pytest.mark.parametrize("content", [None, "", "# Written by `etcd-stress up`.\nkind: Config\n"])
def test_up_accepts_a_new_file_an_empty_one_or_its_own(tmp_path, content):
    if content is not None:
        (tmp_path / "config").write_text(content)
    with pytest.raises(Started):
        cli.main(["up", "--kubeconfig=config"])


@pytest.mark.parametrize(
    ("words", "named"),
    [
        ("up --kubeconfig=.", "--kubeconfig"),
        ("up --kubeconfig=absent/config", "--kubeconfig"),
        ("up --kubeconfig=config --cpus=0", "--stress-cpus"),
        ("doctor --cpus=99999", "--stress-cpus"),
        ("doctor --kind-config=broken.yaml", "broken.yaml"),
        ("setup --etcd-version=latest", "--stress-etcd-version"),
    ],
)
def test_a_bad_option_is_refused_before_anything_starts(words, named, tmp_path, capsys):
    (tmp_path / "broken.yaml").write_text("nodes: [")
    assert cli.main(words.split()) == cli.BAD_INPUT
    assert named in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["broken.yaml"]


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        ("[project]".encode("utf-8-sig"), "save it as UTF-8 with no byte-order mark"),
        ("[project]".encode("utf-16"), "save it as UTF-8 with no byte-order mark"),
        (b"```toml\n[project]", "remove the Markdown fence"),
        ("[project]\nname =\xa0'a'".encode(), "replace the no-break space"),
        ("name = \u201ca\u201d".encode(), "use straight quotes"),
        (b"#" * 2**19, "over the limit"),
    ],
    ids=["bom", "utf-16", "fence", "no-break-space", "curly-quotes", "oversized"],
)
def test_run_names_what_pytest_could_not_read(content, problem, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("os.execv", lambda *_: pytest.fail("pytest was started"))
    (tmp_path / "pyproject.toml").write_bytes(content)
    assert cli.main(["run", "-m", "tier1"]) == cli.BAD_INPUT
    assert problem in capsys.readouterr().err


def test_down_with_nothing_kept_starts_nothing(capsys):
    assert cli.main(["down"]) == 0
    assert "No kept cluster" in capsys.readouterr().out


@pytest.mark.parametrize(
    "words",
    [
        ["qos", "--stress-kubeconfig=kc.yaml"],
        ["qos", "--kubeconfig", "kc.yaml"],
        ["up", "--stress-kubeconfig", "kc.yaml"],
    ],
)
def test_only_run_takes_an_existing_cluster(words, capsys):
    assert cli.main(words) == cli.BAD_INPUT
    assert f"`{words[0]}` does not work on an existing cluster" in capsys.readouterr().err
