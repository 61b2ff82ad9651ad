// One stream's own view: when it lost packets, how many, and when nothing came.
import { clock, lastHeard } from "./describe.js";
import { get, poll, query, state } from "./shared/api.js";
import { facts, lossFacts, lossLines, TimeChart } from "./shared/chart.js";
import { $, count, el, foreign, grade, moment, percent, period, show } from "./shared/view.js";

export function followStream() {
  const { deviceNum, channelNum = "1", ...lists } = state;
  document.body.classList.add("one-stream");
  $("#stream").hidden = false;
  $("#back").href = query(lists);
  const id = () => [foreign(deviceNum), "/", foreign(channelNum)];
  show($("#stream-name"), ...id());
  const chart = new TimeChart($("#stream-chart"), { label: "Loss by window", lines: lossLines, detail: (p) => `, ${count(p.sampleCount)} samples` });

  poll($("#stream"), 2000, async () => {
    const s = await get("api/history", { deviceNum, channelNum }).catch((error) => error);
    $("#stream").classList.toggle("stale", s instanceof Error);
    show($("#stream-error"), ...(s instanceof Error ? [`Not up to date: ${s.message}.`] : []));
    if (s instanceof Error) return;
    if (s.name) show($("#stream-name"), foreign(s.name), " ", el("span", "quiet", ...id()));
    const latest = s.latest ? [["Latest sample", `${percent(s.latest.lostRate)}, ${moment(s.latest.time)}`]] : [];
    show($("#stream-facts"), ...facts([["State", stateOf(s)], ...latest, ...lossFacts(s.points), ["Clock", clock(s)[1]], ...(s.unitId ? [["Unit", foreign(s.unitId)]] : [])]));
    show($("#stream-story"), story(s));
    $("#stream-chart").hidden = $("#stream-windows").hidden = !s.points.length;
    if (!s.points.length) return;
    // While it sends, the time since its last window is in one that is still open.
    const end = Math.max(...s.points.map((p) => p.end));
    chart.set({ from: s.points[0].start, to: s.silent || s.stale ? Math.max(end, s.time) : end, points: s.points });
    show($("#stream-windows tbody"), ...s.points.toReversed().map((p) => row(p, s)));
  });
}

function stateOf(s) {
  if (s.problem) return el("span", "", "not measured: ", foreign(s.problem));
  if (s.silent) return s.lastSeen ? `silent since ${moment(s.lastSeen)}` : "never heard";
  return s.stale || !s.lastSeen ? lastHeard(s, s.time) : "sending";
}

// story tells of the latest run of windows with a degraded sample.
function story({ points, degradedThreshold }) {
  if (!points.length) return "No window has closed yet.";
  const lossy = (p) => (p.lostRateMax ?? p.lostRate) >= degradedThreshold, last = points.findLastIndex(lossy);
  if (last < 0) return `No sample in these windows has reached ${degradedThreshold} %.`;
  const first = points.slice(0, last).findLastIndex((p) => !lossy(p)) + 1;
  if (last < points.length - 1) return `It last lost packets ${period(points[first].start, points[last].end)}.`;
  return first ? `Loss began ${moment(points[first].start)}.` : `It has lost packets in every window since ${moment(points[0].start)}, the first that is kept here.`;
}

function row(p, thresholds) {
  const loss = (rate) => (rate === null ? el("td", "number quiet", "–") : el("td", `number ${grade(rate, thresholds)}`, percent(rate)));
  return el("tr", "", el("td", "", moment(p.start)), loss(p.lostRate), loss(p.lostRateMax), el("td", "number", count(p.sampleCount)));
}
