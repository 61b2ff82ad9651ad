// The tables of streams. The gateway searches, sorts and pages, so the size of the site does not matter here.
import { get } from "./api.js";
import { $, count, duration, el, foreign, grade, plot, show } from "./view.js";

const pageSize = 10;

class Table {
  offset = 0;
  asked = 0;

  // A table with nothing to say when it is empty is hidden then.
  constructor(state, order, cells, whenEmpty) {
    Object.assign(this, { state, order, cells, whenEmpty, root: $(`#${state}`) });
    [this.caption, this.previous, this.next] = this.root.querySelector("nav").children;
    this.previous.onclick = () => this.turnTo(this.offset - pageSize);
    this.next.onclick = () => this.turnTo(this.offset + pageSize);
  }

  turnTo(offset) {
    this.offset = Math.max(0, offset);
    return this.refresh();
  }

  async refresh() {
    const turn = ++this.asked;
    const q = $("#search").value;
    const query = new URLSearchParams({ q, state: this.state, sort: this.order(), offset: this.offset, limit: pageSize });
    const page = await get(`api/streams?${query}`).catch((error) => error);
    if (turn !== this.asked) return; // A later search has overtaken this one.

    this.root.classList.toggle("stale", page instanceof Error);
    if (page instanceof Error) return show(this.caption, `Out of date: ${page.message}`);
    const { total, streams } = page;
    if (this.offset > 0 && this.offset >= total) return this.turnTo((Math.ceil(total / pageSize) - 1) * pageSize);

    this.root.hidden = !total && !this.whenEmpty;
    show(this.root.querySelector("tbody"), ...streams.map((s) => el("tr", "", identity(s), ...this.cells(s, page))));
    const range = `${count(this.offset + 1)}–${count(this.offset + streams.length)} of ${count(total)}`;
    show(this.caption, total ? range : q.trim() ? "No stream matches." : this.whenEmpty ?? "");
    this.previous.disabled = this.offset === 0;
    this.next.disabled = this.offset + pageSize >= total;
  }
}

function identity(s) {
  const label = [s.name && el("strong", "", foreign(s.name)), s.name && s.unitId && " ", s.unitId && el("span", "quiet", foreign(s.unitId))].filter(Boolean);
  return el("td", "id", ...(label.length ? [el("p", "label", ...label)] : []), foreign(s.deviceNum), el("span", "quiet", "/", foreign(s.channelNum)));
}

const trend = (s, page) => el("td", "plot", plot(s.recent, page));

function meanLoss(s, page) {
  if (!s.recent.length) return el("td", "number quiet", "–");
  return el("td", `number ${grade(s.recentMean, page)}`, `${s.recentMean.toFixed(2)} %`);
}

const undatable = { stuck: "stuck", coarse: "too coarse", uptime: "an uptime", unset: "not set" };

function clock({ clockOffsetMs: offset, clockFault: fault, lastSeen }) {
  if (!lastSeen) return el("td", "number quiet", "not heard yet");
  if (undatable[fault]) return el("td", "number warn", `${undatable[fault]}, dated on arrival`);
  if (offset === null) return el("td", "number quiet", "not sent");
  // The offset includes the time on the way, and is kept only to within a second.
  if (Math.abs(offset) < 2000) return el("td", "number quiet", "on time");
  return el("td", "number warn", `${duration(Math.abs(offset))} ${offset > 0 ? "ahead" : "behind"}${fault ? ", corrected" : ""}`);
}

const active = new Table("active", () => $("#order").value, (s, page) => [trend(s, page), meanLoss(s, page), clock(s)], "No stream is sending.");
const silent = new Table("silent", () => "silent", (s, page) => [trend(s, page), el("td", "number", s.lastSeen ? duration(page.time - s.lastSeen) : "never heard")], "No stream is silent.");
const unmeasured = new Table("unmeasured", () => "name", (s) => [el("td", "", foreign(s.problem))]);
const tables = [active, silent, unmeasured];

let typing;
$("#search").oninput = () => {
  clearTimeout(typing);
  typing = setTimeout(() => tables.forEach((table) => table.turnTo(0)), 150);
};
$("#order").onchange = () => active.turnTo(0);

export const refreshStreams = () => Promise.all(tables.map((table) => table.refresh()));
