// A period at a glance: a strip for each stream, worst first, with those of a unit together.
import { chosenPeriod, chosenStreams, samePeriod } from "./filters.js";
import { IncidentTable, length, streamName, when } from "./incidents.js";
import { get, remember, state } from "./shared/api.js";
import { ruler } from "./shared/chart.js";
import { $, el, foreign, link, pager, percent, period, roughPeriod, show, svg } from "./shared/view.js";

const size = 40;

// A worse grade is taller as well as redder, and a time without results is hatched.
const grades = [
  { className: "clean", height: 1.5, text: "no degraded sample" }, { className: "slight", height: 3, text: "under a tenth degraded" },
  { className: "warn", height: 6.5, text: "a tenth or more" }, { className: "bad", height: 10, text: "half severe" },
];

export function mapView(refresh) {
  $("#map").hidden = false;
  const incidents = new IncidentTable("Incidents", "None in this period.", 10, refresh), setRuler = ruler($("#ruler"));
  const asked = () => ({ ...chosenPeriod(), ...chosenStreams() });
  const turnTo = (offset) => {
    remember({ offset: offset || "" });
    refresh();
  };
  show($("#map-legend"), ...grades.map((grade, i) => el("span", "swatch", cells(String(i)), grade.text)), el("span", "swatch", cells(" "), "no data"),
    el("span", "swatch", el("span", "outages", el("a")), "site unheard, or with a problem"));
  // An incident's link lands on that incident, and not on 40 streams above it.
  if (state.at) $("#map").before($("#incidents"));
  return {
    everyMs: 60_000,
    csv: () => ["api/report", asked()],
    async load() {
      const offset = Number(state.offset) || 0;
      const [map, drawIncidents] = await Promise.all([get("api/heatmap", { ...asked(), offset, limit: size }), incidents.load(asked())]);
      return () => {
        drawIncidents();
        $("#ruler").parentElement.hidden = $("#map-legend").hidden = !map.rows.length;
        show($("#map-period"), map.total ? `${roughPeriod(map.from, map.to)}, in steps of ${length(map.stepMs)}` : "");
        if (map.rows.length) setRuler(map.start, map.start + map.stepMs * map.rows[0].cells.length);
        show($("#strips"), ...groups(map));
        pager($("#map nav"), { offset, size, total: map.total, shown: map.rows.length, whenEmpty: "No stream has results or silence here.", turnTo });
      };
    },
  };
}

function groups(map) {
  const all = [];
  map.rows.forEach((row, i) => {
    const before = map.rows[i - 1];
    if (before?.site !== row.site || before.unitId !== row.unitId) {
      const unit = row.unitId ? [" · ", link(samePeriod({ view: "map", site: row.site, unit: row.unitId }), foreign(row.unitId))] : [];
      all.push(el("div", "group", el("div", "strip", el("h3", "quiet", foreign(row.site), ...unit), outages(row, map))));
    }
    all.at(-1).append(strip(row, map));
  });
  return all;
}

// outages marks a site's incidents. They leave no gap in its strips once the backlog is in.
function outages({ site, cells: { length: steps } }, map) {
  const at = (ms) => Math.min(Math.max((100 * (ms - map.start)) / (steps * map.stepMs), 0), 100);
  return el("div", "outages", ...map.siteIncidents.filter((i) => i.site === site).map((i) => {
    const mark = Object.assign(link(i.page), { title: `${i.problems ? "Site problem" : "Site unheard"}, ${when(i)}`, tabIndex: -1 });
    Object.assign(mark.style, { left: `${at(i.start)}%`, right: `${100 - at(i.end ?? map.to)}%` });
    return mark;
  }));
}

function strip(row, map) {
  const { site, deviceNum, channelNum } = row;
  const a = link(samePeriod({ view: "camera", site, deviceNum, channelNum }),
    el("span", "name", ...streamName(row)), cells(row.cells, map),
    el("span", "", row.silentSeconds > row.degradedSeconds ? `silent ${length(1000 * row.silentSeconds)}` : length(1000 * row.degradedSeconds)),
    el("span", "", row.lostRateMax === null ? "–" : percent(row.lostRateMax)));
  a.className = "strip";
  return a;
}

// cells draws each run of one grade once. With a map, each also tells its time.
function cells(text, map) {
  const picture = svg("svg", { class: "hatched", viewBox: `0 0 ${text.length} 10`, preserveAspectRatio: "none", "shape-rendering": "crispEdges", "aria-hidden": true });
  for (const run of text.matchAll(/(.)\1*/g)) {
    const grade = grades[run[1]], box = { x: run.index, width: run[0].length }, group = svg("g", {});
    group.append(svg("rect", { ...box, height: 10, class: grade ? "ground" : "none" }));
    if (grade) group.append(svg("rect", { ...box, y: 10 - grade.height, height: grade.height, class: grade.className }));
    if (map) group.appendChild(svg("title", {})).append(`${period(map.start + box.x * map.stepMs, map.start + (box.x + box.width) * map.stepMs)}: ${grade?.text ?? "no data"}`);
    picture.append(group);
  }
  return picture;
}
