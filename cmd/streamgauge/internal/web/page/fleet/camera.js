// One camera: its loss over the period, its incidents, its days and its extras.
import { chosenPeriod, samePeriod } from "./filters.js";
import { IncidentTable, length, streamName } from "./incidents.js";
import { get, state } from "./shared/api.js";
import { facts, lossFacts, lossLines, sum, TimeChart } from "./shared/chart.js";
import { $, count, el, foreign, link, percent, roughPeriod, show } from "./shared/view.js";

const day = 86_400_000;
const degradedShare = (points) => (100 * sum(points, (p) => p.degradedCount)) / sum(points, (p) => p.sampleCount);

export function cameraView(refresh) {
  const id = { site: state.site, deviceNum: state.deviceNum, channelNum: state.channelNum };
  $("#camera").hidden = $("#trend").hidden = false;
  const incidents = new IncidentTable("Incidents", "None in this period.", 10, refresh), extras = new Map();
  const loss = new TimeChart($("#loss"), { label: "Loss over time", lines: lossLines, height: 260, detail: (p) => `, ${count(p.degradedCount)} of ${count(p.sampleCount)} samples degraded` });
  const days = new TimeChart($("#days"), {
    label: "Samples degraded, by day", height: 160, detail: (p) => `, mean loss ${percent(p.lostRate)}`,
    lines: [{ name: "samples degraded", key: "mean", value: (p) => degradedShare([p]) }],
  });
  let picked = false;
  return {
    everyMs: 30_000,
    csv: () => ["api/history", { ...id, ...chosenPeriod() }],
    async load() {
      const monthAgo = Math.floor(Date.now() / day - 29) * day;
      const [h, month] = await Promise.all([get("api/history", { ...id, ...chosenPeriod() }), get("api/history", { ...id, from: monthAgo, step: "day" })]);
      return () => {
        drawHeading(h);
        loss.set({ ...h, spans: h.incidents });
        if (+state.at && !picked) loss.pick(+state.at);
        picked = true;
        incidents.drawAll(h.incidents);
        days.set({ ...month, to: monthAgo + 30 * day });
        show($("#trend-story"), ...trend(month.points));
        drawExtras(h, extras);
      };
    },
  };
}

function drawHeading(h) {
  const { site, points } = h, inMap = (values, name) => link(samePeriod({ view: "map", site, ...values }), foreign(name));
  show($("#camera-name"), ...streamName(h));
  show($("#camera-place"), inMap({}, site), ...(h.unitId ? [" · ", inMap({ unit: h.unitId }, h.unitId)] : []),
    " · ", foreign(h.deviceNum), "/", foreign(h.channelNum), ` · ${roughPeriod(h.from, h.to)}, by ${h.step}`);
  const measured = sum(points, (p) => (p.coverage / 100) * (p.end - p.start));
  show($("#camera-facts"), ...facts(points.length
    ? [...lossFacts(points), ["Degraded", length(1000 * sum(points, (p) => p.degradedSeconds))], ["Measured", `${length(measured)} of ${length(h.to - h.from)}`]]
    : [["Results", "none in this period"]]));
}

// trend compares the last three days that have results with those before them.
function trend(days) {
  if (days.length < 5) return ["There are too few days to tell whether it is getting worse."];
  const lately = degradedShare(days.slice(-3)), before = degradedShare(days.slice(0, -3));
  const clearly = (more, less) => more > 1.5 * less && more - less > 0.5;
  const verdict = clearly(lately, before) ? "Getting worse" : clearly(before, lately) ? "Getting better" : "No clear change";
  return [el("strong", "", verdict), `: ${percent(lately)} of its samples were degraded on its last three days, and ${percent(before)} before.`];
}

function drawExtras(h, charts) {
  const names = new Set(h.points.flatMap((p) => Object.keys(p.extras ?? {})));
  $("#extras").hidden = !names.size;
  for (const name of names) {
    if (charts.has(name)) continue;
    const root = $("#extras").appendChild(el("div", "", el("h2", "", foreign(name))));
    charts.set(name, new TimeChart(root, {
      label: name, height: 150, unit: "", format: count, detail: (p) => `, least ${count(p.extras[name].min)}`,
      lines: [{ name: "mean", key: "mean", value: (p) => p.extras[name].mean }, { name: "most", key: "peak", value: (p) => p.extras[name].max }],
    }));
  }
  for (const [name, chart] of charts) chart.set({ ...h, points: h.points.filter((p) => Object.hasOwn(p.extras ?? {}, name)) });
}
