// Charts over time, on uPlot. A pointer, a finger or the arrow keys pick a point, and a line of text reads it out.
import { el, moment, percent, period, show, zone } from "./view.js";

const colour = (name) => () => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const faint = (name, alpha) => () => colour(name)() + alpha;

const axis = { stroke: colour("quiet"), grid: { stroke: colour("line"), width: 1 }, ticks: { show: false }, font: "12px system-ui, sans-serif" };

// Each row is the least step between ticks in ms, their format, and that of a tick that begins a new year, month or day.
const date = "\n{D} {MMM}";
const timeAxis = {
  ...axis, space: 64, size: 42,
  values: [[86_400_000, "{D} {MMM}", null, null, null, null, null, null, 1], [60_000, "{HH}:{mm}", date, null, date, null, null, null, 1], [1, "{HH}:{mm}:{ss}", date, null, date, null, null, null, 1]],
};

// mount keeps a plot as wide as its place, and in the colours of the moment.
function mount(place, options) {
  const plot = new uPlot({ width: place.clientWidth, ms: 1, legend: { show: false }, ...options }, options.series.map(() => []), place);
  new ResizeObserver(() => place.clientWidth && plot.setSize({ width: place.clientWidth, height: options.height })).observe(place);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => plot.redraw(false, true));
  return plot;
}

const oneLine = (time) => uPlot.fmtDate(time.getSeconds() ? "{HH}:{mm}:{ss}" : time.getHours() || time.getMinutes() ? "{HH}:{mm}" : "{D} {MMM}")(time);

// ruler draws only a time axis, across the whole of its place. It returns a function that sets its period.
export function ruler(place) {
  let range = [0, 1];
  const plot = mount(place, {
    height: 28, padding: [0, 0, 0, 0], cursor: { show: false }, series: [{}, { points: { show: false } }], scales: { x: { range: () => range } },
    axes: [{
      ...timeAxis, side: 0, size: 26, gap: 2, grid: { show: false }, ticks: { show: true, stroke: colour("quiet"), width: 1, size: 4 },
      // A label at the very edge would be cut in half.
      values: (u, ticks) => ticks.map((tick) => (Math.abs(u.valToPos(tick, "x") - u.width / 2) < u.width / 2 - 20 ? oneLine(new Date(tick)) : null)),
    }, { show: false }],
  });
  return (from, to) => plot.setData([range = [from, to], [0, 0]]);
}

// lines of a chart give each a value of a point, or null.
export const lossLines = [
  { name: "mean", key: "mean", value: (p) => p.lostRate },
  { name: "peak", key: "peak", value: (p) => p.lostRateMax },
];

const looks = {
  mean: { stroke: colour("accent"), fill: faint("accent", "40"), width: 2 },
  peak: { stroke: colour("warn"), dash: [4, 3], width: 1.25 },
};

export class TimeChart {
  // A point has a start and an end. Those of a chart are in order, and the times between them are its gaps.
  constructor(root, { label, lines, height = 220, format = percent, unit = " %", detail = () => "" }) {
    Object.assign(this, { lines, format, detail, from: 0, to: 1, stretches: [], spans: [], picked: null });
    const area = Object.assign(el("div", "plot-area"), { tabIndex: 0, role: "application", ariaLabel: `${label}. The arrow keys read it out.` });
    this.readout = Object.assign(el("p", "readout"), { role: "status" });
    this.keys = el("p", "legend quiet");
    root.classList.add("chart");
    root.append(area, this.keys, this.readout);
    this.plot = mount(area, {
      height, padding: [10, 18, 0, 0], cursor: { show: false },
      scales: { x: { range: () => [this.from, this.to] }, y: { range: (_, least, most) => [Math.min(0, least), Math.max(1, most * 1.08)] } },
      axes: [timeAxis, { ...axis, size: 52, values: (_, ticks) => ticks.map((tick) => tick.toLocaleString("en") + unit) }],
      series: [{}, ...lines.map((line) => ({ ...looks[line.key], points: { show: false } }))],
      hooks: { drawAxes: [() => this.drawBehind()] },
    });
    const over = this.plot.over;
    over.onpointerdown = over.onpointermove = (event) => this.pick(this.plot.posToVal(event.clientX - over.getBoundingClientRect().left, "x"));
    area.onkeydown = (event) => this.move(event);
  }

  // spans, such as incidents, are marked. Each has a start and an end that may be null.
  set({ from, to, points, spans = [] }) {
    Object.assign(this, { from: Math.min(from, points[0]?.start ?? from), spans, stretches: [] });
    this.to = Math.max(to, this.from + 1000);
    let at = this.from;
    for (const point of points) {
      if (point.start > at) this.stretches.push({ start: at, end: point.start });
      this.stretches.push({ start: Math.max(at, point.start), end: at = Math.max(at, point.end), point });
    }
    if (at < this.to) this.stretches.push({ start: at, end: this.to });
    const column = (value) => this.stretches.flatMap((s) => Array(2).fill(s.point ? value(s.point) ?? null : null));
    this.plot.setData([this.stretches.flatMap((s) => [s.start, s.end]), ...this.lines.map((line) => column(line.value))]);
    show(this.keys, ...this.lines.map((line) => el("span", `key ${line.key}`, line.name)), el("span", "key gap", "no data"),
      ...(spans.length ? [el("span", "key span", "incident")] : []), el("span", "", `Times are ${zone(this.to)}`));
    this.read();
  }

  pick(ms) {
    this.picked = Math.min(Math.max(ms, this.from), this.to - 1);
    this.plot.redraw(false);
    this.read();
  }

  place() {
    return this.picked === null ? -1 : this.stretches.findIndex((s) => s.start <= this.picked && this.picked < s.end);
  }

  move(event) {
    const last = this.stretches.length - 1, here = this.place() < 0 ? last + 1 : this.place(), page = Math.ceil(last / 10);
    const next = { ArrowLeft: here - 1, ArrowRight: here + 1, PageUp: here - page, PageDown: here + page, Home: 0, End: last }[event.key];
    if (next === undefined || event.altKey) return;
    event.preventDefault();
    this.pick(this.stretches[Math.min(Math.max(next, 0), last)].start);
  }

  read() {
    const stretch = this.stretches[this.place()];
    if (!stretch) return show(this.readout, el("span", "quiet", "Point at the chart, or use the arrow keys on it."));
    const { point } = stretch;
    const values = point && this.lines.filter((line) => line.value(point) != null).map((line) => `${line.name} ${this.format(line.value(point))}`);
    show(this.readout, el("strong", "", period(stretch.start, stretch.end)), `: ${point ? values.join(", ") + this.detail(point) : "no data"}`);
  }

  drawBehind() {
    if (!this.plot) return;
    const { ctx, bbox: { left, top, width, height } } = this.plot, scale = devicePixelRatio;
    const x = (ms) => Math.min(Math.max(this.plot.valToPos(ms, "x", true), left), left + width);
    const fill = (style, { start, end }, tall = height) => {
      ctx.fillStyle = style;
      if ((end ?? this.to) > this.from) ctx.fillRect(x(start), top, Math.max(x(end ?? this.to) - x(start), scale), tall);
    };
    ctx.save();
    const pattern = hatch(ctx, scale);
    for (const stretch of this.stretches) if (!stretch.point) fill(pattern, stretch);
    for (const span of this.spans) {
      fill(faint("bad", "1c")(), span);
      fill(colour("bad")(), span, 3 * scale);
    }
    if (this.place() >= 0) fill(faint("text", "40")(), this.stretches[this.place()]);
    ctx.restore();
  }
}

function hatch(ctx, scale) {
  const size = Math.round(7 * scale), tile = new OffscreenCanvas(size, size).getContext("2d");
  tile.strokeStyle = colour("hatch")();
  tile.moveTo(0, size);
  tile.lineTo(size, 0);
  tile.stroke();
  return ctx.createPattern(tile.canvas, "repeat");
}

export const sum = (points, value) => points.reduce((total, p) => total + value(p), 0);

// lossFacts sums up points, as pairs of a name and a value.
export function lossFacts(points) {
  if (!points.length) return [];
  const peak = (p) => p.lostRateMax ?? p.lostRate, worst = points.reduce((a, b) => (peak(b) > peak(a) ? b : a));
  return [
    ["Mean loss", percent(sum(points, (p) => p.lostRate * p.sampleCount) / sum(points, (p) => p.sampleCount))],
    ["Peak", peak(worst) ? `${percent(peak(worst))}, ${moment(worst.start)}` : percent(0)],
  ];
}

export const facts = (pairs) => pairs.map(([name, value]) => el("div", "", el("dt", "", name), el("dd", "", value)));
