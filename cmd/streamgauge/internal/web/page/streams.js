// The two tables of streams. The gateway searches, sorts and pages, so the size of the site does not matter here.
import { get } from "./api.js";
import { $, count, duration, el, foreign, grade, plot, show } from "./view.js";

const pageSize = 10;

class Table {
  offset = 0;
  asked = 0;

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

    show(this.root.querySelector("tbody"), ...streams.map((s) => el("tr", "",
      el("td", "id", foreign(s.deviceNum), el("span", "quiet", "/", foreign(s.channelNum))),
      el("td", "plot", plot(s.recent, page)),
      ...this.cells(s, page))));
    const range = `${count(this.offset + 1)}–${count(this.offset + streams.length)} of ${count(total)}`;
    show(this.caption, total ? range : q.trim() ? "No stream matches." : this.whenEmpty);
    this.previous.disabled = this.offset === 0;
    this.next.disabled = this.offset + pageSize >= total;
  }
}

function meanLoss(s, page) {
  if (!s.recent.length) return el("td", "number quiet", "–");
  return el("td", `number ${grade(s.recentMean, page)}`, `${s.recentMean.toFixed(2)} %`);
}

const undatable = { stuck: "stuck", coarse: "too coarse", uptime: "an uptime", unset: "not set" };

function clock({ clockOffsetMs: offset, clockFault: fault }) {
  if (undatable[fault]) return el("td", "number warn", `${undatable[fault]}, dated on arrival`);
  if (offset === null) return el("td", "number quiet", "not sent");
  // The offset includes the time on the way, and is kept only to within a second.
  if (Math.abs(offset) < 2000) return el("td", "number quiet", "on time");
  return el("td", "number warn", `${duration(Math.abs(offset))} ${offset > 0 ? "ahead" : "behind"}${fault ? ", corrected" : ""}`);
}

const active = new Table("active", () => $("#order").value, (s, page) => [meanLoss(s, page), clock(s)], "No stream is sending.");
const silent = new Table("silent", () => "silent", (s, page) => [el("td", "number", duration(page.time - s.lastSeen))], "No stream is silent.");

let typing;
$("#search").oninput = () => {
  clearTimeout(typing);
  typing = setTimeout(() => [active, silent].forEach((table) => table.turnTo(0)), 150);
};
$("#order").onchange = () => active.turnTo(0);

export const refreshStreams = () => Promise.all([active.refresh(), silent.refresh()]);
