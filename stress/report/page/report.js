"use strict";
// Draws each timeline that timeline.py describes. Text from a record enters the page through
// textContent alone.
//
// A chart is a stack of rows on one time axis. A row has a `label`, a `height`,
// `draw(group, view)`, and `describe(t, view)`, which gives the lines of its tooltip.

const GUTTER = 150;
const NARROWEST_VIEW_S = 0.05;
const REACH_PX = 5;
const tooltip = document.getElementById("tooltip");

function fill(node, parent, attributes, text) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  if (text !== undefined) node.textContent = text;
  return parent.appendChild(node);
}
const html = (parent, tag, attributes = {}, text) =>
  fill(document.createElement(tag), parent, attributes, text);
const svg = (parent, tag, attributes = {}, text) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), parent, attributes, text);

const seconds = (t) => `${t.toFixed(2)} s`;
const length = (ms) => (ms >= 10000 ? `${(ms / 1000).toFixed(1)} s` : `${+ms.toFixed(ms < 100 ? 1 : 0)} ms`);
const period = (span) => `${seconds(span.t)} to ${seconds(span.end)}`;
const greatest = (items, size) =>
  items.reduce((best, item) => (best === undefined || size(item) > size(best) ? item : best), undefined);

const byName = (a, b) => a.name.localeCompare(b.name, "en", { numeric: true });

function fit(text, pixels) {
  const room = Math.floor(pixels / 6.6);
  if (text.length <= room) return text;
  return room < 7 ? "" : `${text.slice(0, room - 1)}…`;
}

// Times come as milliseconds since the one before.
function times(steps) {
  let ms = 0;
  return steps.map((step) => (ms += step) / 1000);
}

// Long series come as columns.
function unpack({ t, detail, ...columns }) {
  return times(t).map((time, index) => {
    const item = { t: time, detail: detail?.texts[detail.which[index]] };
    for (const name in columns) item[name] = columns[name][index];
    return item;
  });
}

class View {
  constructor(from, to, width) {
    Object.assign(this, { from, to, width, reach: (REACH_PX * (to - from)) / width });
  }
  x(t) {
    const exact = ((t - this.from) / (this.to - this.from)) * this.width;
    return Math.round(Math.max(-20, Math.min(this.width + 20, exact)) * 10) / 10;
  }
  t(x) { return this.from + (x / this.width) * (this.to - this.from); }
  shows(span) { return (span.end ?? span.t) >= this.from && span.t <= this.to; }
  near(t, items) {
    return items.filter((item) => item.t - this.reach <= t && t <= (item.end ?? item.t) + this.reach);
  }
  // The highest item in each column of pixels, so that no peak is lost at any zoom.
  peaks(items, size, pixels = 1) {
    const columns = new Map();
    for (const item of items) {
      if (!this.shows(item)) continue;
      const column = Math.floor(this.x(item.t) / pixels);
      if (!columns.has(column) || size(item) > size(columns.get(column))) columns.set(column, item);
    }
    return [...columns.values()];
  }
}

function logScale(height, lowest, highest) {
  const decades = Math.max(1, Math.ceil(Math.log10((highest * 1.2) / lowest)));
  const y = (ms) => height - 4 - (Math.log10(Math.max(ms, lowest) / lowest) / decades) * (height - 18);
  const ticks = Array.from({ length: decades + 1 }, (_, power) => lowest * 10 ** power);
  return { y, ticks: ticks.map((ms) => [y(ms), ms >= 1000 ? `${ms / 1000} s` : `${ms} ms`]) };
}

function spanRow(label, spans, height = 19) {
  return {
    label, height,
    draw(group, view) {
      const shown = spans.filter((each) => view.shows(each));
      for (const [index, span] of shown.entries()) {
        const x = Math.max(0, view.x(span.t));
        const width = Math.max(2, Math.min(view.width, view.x(span.end)) - x);
        svg(group, "rect", { class: span.style, x, width, y: 2, height: height - 4 });
        // A brief span is named beside it, if there is room before the next.
        const next = Math.min(view.width, view.x(shown[index + 1]?.t ?? view.to));
        const [inside, beside] = [width - 6, next - x - width - 16].map((room) => fit(span.label, room));
        const y = height - 6;
        if (beside.length > inside.length) svg(group, "text", { x: x + width + 2, y }, `◂ ${beside}`);
        else if (inside) svg(group, "text", { class: `on-${span.style}`, x: x + 4, y }, inside);
      }
    },
    describe: (t, view) =>
      view.near(t, spans).slice(0, 5).map((span) => `${span.label}, ${period(span)}\n${span.detail}`.trim()),
  };
}

// Spans that overlap go on rows of their own.
function packedRows(label, spans) {
  const rows = [];
  for (const span of [...spans].sort((a, b) => a.t - b.t || b.end - a.end)) {
    const free = rows.find((row) => row.at(-1).end <= span.t);
    if (free) free.push(span);
    else rows.push([span]);
  }
  return rows.map((row, index) => spanRow(index ? "" : label, row, 21));
}

function electionRow(elections) {
  return {
    label: "elections", height: 17,
    draw(group, view) {
      for (const { t, style } of elections.filter((each) => view.shows(each))) {
        const shape = style === "unplanned" ? "l6 11h-12z" : "l5 6l-5 6l-5 -6z";
        svg(group, "path", { class: style, d: `M${view.x(t)} 2${shape}` });
      }
    },
    describe: (t, view) => view.near(t, elections).map((each) => `${each.label}, at ${seconds(each.t)}\n${each.detail}`),
  };
}

// Each outcome has a shape and a height of its own, so that none covers another.
const CALL_SHAPES = { written: "m0 -4v8", failed: "m-3 -3l6 6m0 -6l-6 6", injected: "m-3 -3h6v6h-6z" };
const CALL_NOTES = { written: "", failed: ", failed", injected: ", disturbed by a fault" };
const MOST_CALLS_TOLD = 8;

function callRow(calls) {
  const lanes = Object.keys(CALL_SHAPES).map((style) => [style, unpack(calls[style])]);
  return {
    label: "API calls", height: 34,
    draw(group, view) {
      for (const [index, [style, items]] of lanes.entries()) {
        const marks = view.peaks(items, (call) => call.more, index ? 3 : 1);
        const d = marks.map((call) => `M${view.x(call.t)} ${7 + 10 * index}${CALL_SHAPES[style]}`).join("");
        svg(group, "path", { class: `call-${style}`, d });
      }
    },
    describe(t, view) {
      const near = lanes.flatMap(([style, items]) => view.near(t, items).map((call) => ({ ...call, style })));
      near.sort((a, b) => Math.abs(a.t - t) - Math.abs(b.t - t));
      const lines = near.slice(0, MOST_CALLS_TOLD).sort((a, b) => a.t - b.t).map((call) =>
        `${seconds(call.t)}: ${call.detail}${CALL_NOTES[call.style]}${call.more ? `, and ${call.more} like it` : ""}`);
      return near.length > lines.length ? [...lines, "zoom in for more"] : lines;
    },
  };
}

function latencyRow({ acked, unacked }) {
  const [good, bad] = [acked, unacked].map(unpack);
  const slowness = (write) => write.ms;
  const height = 92;
  const { y, ticks } = logScale(height, 1, greatest([...good, ...bad], slowness)?.ms ?? 1);
  return {
    label: "write latency", height, ticks,
    draw(group, view) {
      const path = (writes, pixels, shape) =>
        view.peaks(writes, slowness, pixels).map((w) => `M${view.x(w.t)} ${y(w.ms).toFixed(1)}${shape}`).join("");
      svg(group, "path", { class: "write", d: path(good, 1, "h0") });
      svg(group, "path", { class: "unacked", d: path(bad, 3, "m-3 -3l6 6m0 -6l-6 6") });
    },
    describe(t, view) {
      const [ok, lost] = [good, bad].map((writes) => greatest(view.near(t, writes), slowness));
      return [
        ok && `write at ${seconds(ok.t)}: acknowledged in ${length(ok.ms)}`,
        lost && `write at ${seconds(lost.t)}: after ${length(lost.ms)}, ${lost.detail}`,
      ].filter(Boolean);
    },
  };
}

function gapRow(gaps) {
  const height = 84;
  const tallest = greatest(gaps.flatMap((gap) => [gap.ms, gap.budget_ms]), (ms) => ms);
  const { y, ticks } = logScale(height, 10, tallest ?? 500);
  const gapAt = (t, view) => greatest(view.near(t, gaps), (gap) => gap.ms);
  return {
    label: "write gaps", height, ticks, gapAt,
    draw(group, view) {
      // A long gap within its budget must not hide a shorter one over its own.
      const within = view.peaks(gaps.filter((gap) => !gap.over), (gap) => gap.ms);
      for (const gap of [...within, ...gaps.filter((each) => each.over && view.shows(each))]) {
        const x = view.x(gap.t);
        const width = Math.max(2, view.x(gap.end) - x);
        const top = Math.min(y(gap.ms), y(0) - 2);
        svg(group, "rect", { class: gap.over ? "gap over" : "gap", x, width, y: top, height: y(0) - top });
        svg(group, "path", { class: "budget", d: `M${x - 6} ${y(gap.budget_ms)}h${width + 12}` });
      }
    },
    describe(t, view) {
      const gap = gapAt(t, view);
      if (!gap) return [];
      const verdict = `${gap.over ? "OVER" : "within"} its budget of ${length(gap.budget_ms)}`;
      return [`gap of ${length(gap.ms)}, ${verdict}`, period(gap), gap.detail].filter(Boolean);
    },
  };
}

function cpuRow(cpu) {
  const height = 100;
  const edges = times(cpu.t);
  const samples = edges.slice(1).map((end, index) => ({ t: edges[index], end, index }));
  const peak = greatest(Object.values(cpu.cores).flat(), (cores) => cores) ?? 0;
  const top = Math.max(cpu.budget, peak, 0.1) * 1.12;
  const y = (cores) => +(height - 4 - (cores / top) * (height - 8)).toFixed(1);
  const scale = cpu.budget || peak; // an existing cluster has no budget
  const levels = [0, scale / 2, scale];
  return {
    label: "CPU, cores", height, ticks: levels.map((cores) => [y(cores), `${cores}`]),
    draw(group, view) {
      for (const [role, cores] of Object.entries(cpu.cores)) {
        const shown = view.peaks(samples, (sample) => cores[sample.index]);
        if (!shown.length) continue;
        const steps = shown.map((sample) => `V${y(cores[sample.index])}H${view.x(sample.end)}`).join("");
        svg(group, "path", { class: `cpu-${role}`, d: `M${view.x(shown[0].t)} ${y(0)}${steps}V${y(0)}` });
      }
      if (cpu.budget) svg(group, "path", { class: "budget", d: `M0 ${y(cpu.budget)}H${view.width}` });
    },
    describe(t, view) {
      const busiest = Object.values(cpu.cores)[0];
      const sample = greatest(view.near(t, samples), (each) => busiest[each.index]);
      if (!sample) return [];
      const lines = Object.entries(cpu.cores).map(([role, cores]) => `${role}: ${cores[sample.index].toFixed(2)} cores`);
      return [...lines, cpu.budget ? `budget: ${cpu.budget} cores` : "no budget", `over the second around ${seconds((sample.t + sample.end) / 2)}`];
    },
  };
}

const axisRow = {
  label: "", height: 18, describe: () => [],
  draw(group, view) {
    for (const t of axisTicks(view)) {
      svg(group, "text", { class: "scale", x: view.x(t) + 3, y: 13 }, fit(`${t} s`, view.width - view.x(t)));
    }
  },
};

function axisTicks(view) {
  const rough = ((view.to - view.from) / view.width) * 70;
  const decade = 10 ** Math.floor(Math.log10(rough));
  const step = decade * [1, 2, 5, 10].find((factor) => factor * decade >= rough);
  const ticks = [];
  for (let n = Math.ceil(view.from / step); n * step <= view.to; n++) ticks.push(+(n * step).toFixed(3));
  return ticks;
}

function headingRow(text) {
  return {
    label: "", height: 20, describe: () => [],
    draw: (group) => svg(group, "text", { class: "heading", x: 2, y: 15 }, text),
  };
}

function markRow(marks) {
  return {
    label: "checks", height: 17,
    draw(group, view) {
      let free = 0;
      for (const mark of marks.filter((each) => view.shows(each))) {
        const width = mark.label.length * 7.5;
        const x = Math.min(view.x(mark.t) + 4, view.width - width);
        if (x < free) continue;
        svg(group, "text", { class: "mark-name", x, y: 12 }, mark.label);
        free = x + width;
      }
    },
    describe: (t, view) => view.near(t, marks).map((mark) => `${mark.label}, at ${seconds(mark.t)}`),
  };
}

function rowsOf(data) {
  return [
    ...(data.marks.length ? [markRow(data.marks)] : []),
    ...packedRows("steps", data.steps),
    ...packedRows("faults", data.faults),
    ...packedRows("stalls", data.stalls),
    ...packedRows("operator", data.operator),
    ...(data.calls ? [callRow(data.calls)] : []),
    ...data.clusters.flatMap((cluster) => [
      ...(data.clusters.length > 1 ? [headingRow(`cluster ${cluster.name}`)] : []),
      ...cluster.lanes.sort(byName).map((lane) => spanRow(lane.name, lane.spans)),
      ...(cluster.elections.length ? [electionRow(cluster.elections)] : []),
      latencyRow(cluster),
      gapRow(cluster.gaps),
    ]),
    ...(data.cpu ? [cpuRow(data.cpu)] : []),
    axisRow,
  ];
}

const LEGEND = {
  leader: "leader", voter: "voter", learner: "learner", down: "down",
  fault: "fault", crash: "operator crash", undelivered: "fault not delivered", stall: "stall",
  "call-written": "operator's write", "call-failed": "failed call", "call-injected": "call disturbed by a fault",
  election: "election", unplanned: "unplanned election",
  write: "acknowledged write", unacked: "failed or unknown write",
  gap: "gap", over: "gap over budget", budget: "budget",
  "cpu-node": "node", "cpu-etcd": "etcd", "cpu-operator": "operator", "cpu-hog": "hog",
};

function swatch(style) {
  if (style === "election") return "M10 0l5 6l-5 6l-5 -6z";
  if (style === "unplanned") return "M10 0l6 11h-12z";
  if (style === "write") return "M10 6h0";
  if (style === "unacked") return "M7 3l6 6m0 -6l-6 6";
  if (style.startsWith("call-")) return `M10 6${CALL_SHAPES[style.slice(5)]}`;
  const isLine = style === "budget" || (style.startsWith("cpu-") && style !== "cpu-node");
  return isLine ? "M0 6h20" : "M1 1h18v10h-18z";
}

class Timeline {
  constructor(holder) {
    this.holder = holder;
    this.data = JSON.parse(holder.querySelector("script").textContent);
    for (const cluster of this.data.clusters) {
      cluster.gaps = unpack(cluster.gaps).map((gap) => ({ ...gap, end: gap.t + gap.ms / 1000 }));
    }
    this.range = [0, this.data.end];
    this.height = 0;
    this.rows = rowsOf(this.data).map((row) => ({ ...row, top: (this.height += row.height) - row.height }));
    this.addControls();
    this.chart = svg(holder, "svg", { class: "chart", width: "100%", height: this.height, role: "img" });
    this.chart.setAttribute("aria-label", "Members, faults, writes and CPU over time");
    this.listen();
  }

  addControls() {
    const controls = html(this.holder, "div", { class: "controls" });
    const button = (text, action) => html(controls, "button", { type: "button" }, text).addEventListener("click", action);
    const move = (left, right) => () => {
      const [from, to] = this.range;
      this.zoom(from + left * (to - from), to + right * (to - from));
    };
    button("All", () => this.zoom(0, this.data.end));
    button("Zoom in", move(0.25, -0.25));
    button("Zoom out", move(-0.5, 0.5));
    button("Earlier", move(-0.5, -0.5));
    button("Later", move(0.5, 0.5));
    const worstFirst = this.data.clusters.flatMap((cluster) => cluster.gaps).sort((a, b) => b.over - a.over || b.ms - a.ms);
    for (const gap of worstFirst.slice(0, 3)) {
      button(`${length(gap.ms)} gap${gap.over ? ", over budget" : ""}`, () => this.zoomInto(gap));
    }
    this.readout = html(controls, "output");
  }

  addLegend() {
    const legend = html(this.holder, "ul", { class: "inline legend" });
    for (const [style, name] of Object.entries(LEGEND)) {
      if (!this.chart.querySelector(`.${style}:not([d=""])`)) continue;
      const item = html(legend, "li");
      svg(svg(item, "svg", { width: 20, height: 12 }), "path", { class: style, d: swatch(style) });
      item.append(name);
    }
  }

  zoom(from, to) {
    const span = Math.min(this.data.end, Math.max(NARROWEST_VIEW_S, to - from));
    const start = Math.max(0, Math.min((from + to - span) / 2, this.data.end - span));
    this.range = [start, start + span];
    this.draw(this.width);
  }

  zoomInto(gap) {
    const margin = Math.max(0.5, gap.end - gap.t);
    this.zoom(gap.t - margin, gap.end + margin);
  }

  showMoment(t) {
    const gaps = this.data.clusters.flatMap((cluster) => cluster.gaps);
    const gap = gaps.find((each) => each.over && each.t - 0.01 <= t && t <= each.end + 0.01);
    if (gap) this.zoomInto(gap);
    else this.zoom(t - 4, t + 4);
  }

  draw(width) {
    this.width = width;
    const view = (this.view = new View(...this.range, Math.max(100, width - GUTTER)));
    const { chart, height } = this;
    chart.replaceChildren();
    // An inner svg clips what lies outside the view.
    const plot = svg(chart, "svg", { x: GUTTER, width: view.width, height });
    svg(plot, "path", { class: "grid", d: axisTicks(view).map((t) => `M${view.x(t)} 0V${height}`).join("") });
    for (const fault of this.data.faults.filter((each) => each.style !== "undelivered" && view.shows(each))) {
      const x = view.x(fault.t);
      svg(plot, "rect", { class: "shade", x, width: view.x(fault.end) - x, height: height - axisRow.height });
    }
    for (const mark of this.data.marks.filter((each) => view.shows(each))) {
      svg(plot, "path", { class: "mark", d: `M${view.x(mark.t)} 0V${height - axisRow.height}` });
    }
    for (const row of this.rows) this.drawRow(row, plot);
    this.cursor = svg(plot, "rect", { class: "cursor", width: 0, height });
    this.readout.textContent = period({ t: view.from, end: view.to });
  }

  drawRow(row, plot) {
    const group = svg(plot, "g", { transform: `translate(0 ${row.top})`, "data-row": row.label });
    // The end of a pod's name is what tells it from the others.
    const label = row.label.length > 21 ? `…${row.label.slice(-20)}` : row.label;
    svg(this.chart, "text", { y: row.top + row.height / 2 + 4 }, label);
    for (const [y, text] of row.ticks ?? []) {
      svg(group, "path", { class: "grid", d: `M0 ${y}H${this.view.width}` });
      svg(this.chart, "text", { class: "scale", x: GUTTER - 5, y: row.top + y + 3, "text-anchor": "end" }, text);
    }
    row.draw(group, this.view);
  }

  locate(event) {
    const box = this.chart.getBoundingClientRect();
    const x = Math.max(0, Math.min(this.view.width, event.clientX - box.left - GUTTER));
    return { x, t: this.view.t(x), row: this.rows.findLast((row) => row.top <= event.clientY - box.top) };
  }

  listen() {
    let press = null;
    const on = (name, handler) => this.chart.addEventListener(name, (event) => handler(this.locate(event), event));
    const leave = () => {
      press = null;
      tooltip.hidden = true;
      this.cursor.setAttribute("width", 0);
    };
    on("pointerdown", (at, event) => {
      if (event.button !== 0) return;
      press = at;
      this.chart.setPointerCapture(event.pointerId);
    });
    on("pointermove", (at, event) => {
      const other = press ?? at;
      this.cursor.setAttribute("x", Math.min(at.x, other.x));
      this.cursor.setAttribute("width", Math.max(1, Math.abs(at.x - other.x)));
      const heading = [at.row?.label, seconds(at.t)].filter(Boolean).join(", ");
      showTooltip(event, [heading, ...(at.row?.describe(at.t, this.view) ?? [])]);
    });
    on("pointerup", (at) => {
      if (!press) return;
      const gap = at.row?.gapAt?.(at.t, this.view);
      if (Math.abs(at.x - press.x) > REACH_PX) this.zoom(Math.min(at.t, press.t), Math.max(at.t, press.t));
      else if (gap) this.zoomInto(gap);
      leave();
    });
    on("pointerleave", leave);
    on("pointercancel", leave);
    on("dblclick", () => this.zoom(0, this.data.end));
  }
}

function showTooltip({ clientX, clientY }, lines) {
  tooltip.textContent = lines.join("\n");
  tooltip.hidden = false;
  tooltip.style.left = 0;
  const { width, height } = tooltip.getBoundingClientRect();
  const beside = (at, size, limit) => Math.max(0, at + 14 + size < limit ? at + 14 : at - 14 - size);
  tooltip.style.left = `${beside(clientX, width, document.documentElement.clientWidth)}px`;
  tooltip.style.top = `${beside(clientY, height, innerHeight)}px`;
}

const timelines = new Map(
  [...document.querySelectorAll(".timeline")].map((holder) => [holder.closest("section"), new Timeline(holder)]),
);

// Every width is read before anything is drawn, or the browser lays the page out once for each.
function drawAll() {
  const widths = [...timelines.values()].map((timeline) => [timeline, timeline.holder.clientWidth]);
  for (const [timeline, width] of widths) if (width !== timeline.width) timeline.draw(width);
}

// `#s3@12.5` is a scenario's moment, and `#s3-log0` the logs around one.
function follow(hash) {
  const [id, moment] = hash.slice(1).split("@");
  const target = document.getElementById(id);
  if (!target) return;
  const section = target.closest("section");
  const t = Number(moment ?? target.dataset.t);
  if (Number.isFinite(t)) {
    timelines.get(section)?.showMoment(t);
    for (const logs of section.querySelectorAll("details[data-t]")) logs.open = Number(logs.dataset.t) === t;
    for (const here of section.querySelectorAll("details[open] .here")) {
      const log = here.closest(".log");
      log.scrollTop = here.offsetTop - log.clientHeight / 2;
    }
  }
  target.scrollIntoView();
}

drawAll();
for (const timeline of timelines.values()) timeline.addLegend();
addEventListener("resize", drawAll);
addEventListener("hashchange", () => follow(location.hash));
// A link to where the address already points fires no hashchange.
addEventListener("click", ({ target }) => {
  if (target.closest("a")?.getAttribute("href") === location.hash) follow(location.hash);
});
follow(location.hash);
