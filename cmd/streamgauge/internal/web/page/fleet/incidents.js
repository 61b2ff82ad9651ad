// The table of incidents, which every view has.
import { get, state } from "./shared/api.js";
import { $, count, el, foreign, link, moment, pager, percent, period, show } from "./shared/view.js";

// length has two units, as in 3 h 20 min.
export function length(ms) {
  let left = Math.round(Math.max(0, ms) / 1000);
  const parts = [["d", 86400], ["h", 3600], ["min", 60], ["s", 1]].map(([unit, size]) => {
    const n = Math.floor(left / size);
    left -= n * size;
    return n ? `${n} ${unit}` : "";
  });
  const first = parts.findIndex(Boolean);
  return first < 0 ? "0 s" : parts.slice(first, first + 2).join(" ").trim();
}

export const streamName = (s) => (s.name ? [foreign(s.name)] : [foreign(s.deviceNum), "/", foreign(s.channelNum)]);

function what(i) {
  if (i.kind === "degraded") return ["Bad video: ", ...streamName(i)];
  if (i.kind === "silent") return ["Silent: ", ...streamName(i)];
  if (i.kind === "unit") return [`${count(i.streams)} cameras of `, foreign(i.unitId), " together"];
  return i.problems ? ["Site problem: ", foreign(i.problems.join(" "))] : ["Site unheard: its uplink or its gateway"];
}

export const when = (i) => (i.end === null ? `open since ${moment(i.start)}` : period(i.start, i.end));

// isLinked finds the incident that the address points at, also if late results have moved its start.
const isLinked = (i) => state.at && i.start <= +state.at && +state.at <= (i.end ?? Infinity) &&
  i.kind === (state.deviceNum ? i.kind : state.unit ? "unit" : "site");

export function cell(label, className, ...children) {
  const td = el("td", className, ...children);
  td.dataset.label = label;
  return td;
}

function row(i) {
  const tr = el("tr", "",
    el("td", "", el("span", `dot ${i.end === null ? "bad" : "over"}`), link(i.page, ...what(i)), ...(i.partOf ? [el("span", "quiet", ", with its unit")] : [])),
    cell("", "", foreign(i.site), ...(i.unitId ? [el("span", "quiet", " · ", foreign(i.unitId))] : [])),
    cell("", "", when(i)),
    cell("Length ", "number", length((i.end ?? Date.now()) - i.start)),
    cell("Peak ", "number", i.lostRateMax === null ? "–" : percent(i.lostRateMax)));
  if (isLinked(i)) tr.ariaCurrent = "true";
  return tr;
}

export class IncidentTable {
  offset = 0;

  constructor(title, whenEmpty, size, refresh) {
    Object.assign(this, { whenEmpty, size, refresh });
    show($("#incidents h2"), title);
  }

  // load returns a function that draws a page of them, the most important first.
  async load(values) {
    const { incidents, total = 0 } = await get("api/incidents", { ...values, offset: this.offset, limit: this.size });
    return () => this.draw(incidents, total);
  }

  // drawAll pages a list that is here already. It opens on the one that is linked, or else on the latest.
  drawAll(incidents) {
    const latestFirst = incidents.toReversed();
    if (!this.drawn) this.offset = Math.floor(Math.max(0, latestFirst.findIndex(isLinked)) / this.size) * this.size;
    this.draw(latestFirst.slice(this.offset, this.offset + this.size), incidents.length);
  }

  draw(incidents, total) {
    const { offset, size, whenEmpty } = this;
    this.drawn = true;
    $("#incidents table").hidden = !total;
    show($("#incidents tbody"), ...incidents.map(row));
    const turnTo = (to) => {
      this.offset = to;
      this.refresh();
    };
    pager($("#incidents nav"), { offset, size, total, whenEmpty, shown: incidents.length, turnTo });
    $("#incidents nav").hidden = total > 0 && total <= size;
  }
}
