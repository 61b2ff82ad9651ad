// The tables of streams. The gateway searches, sorts and pages, so the size of the site does not matter here.
import { clock, lastHeard, lastLoss } from "./describe.js";
import { get, poll, query, remember, state } from "./shared/api.js";
import { $, duration, el, foreign, grade, link, pager, percent, show } from "./shared/view.js";
import { sparkline } from "./sparkline.js";

const size = 10;

class Table {
  offset = 0;
  search = state.q;

  // A table with nothing to say when it is empty is hidden then.
  constructor(kind, order, cells, whenEmpty) {
    Object.assign(this, { kind, order, cells, whenEmpty, root: $(`#${kind}`) });
    this.refresh = poll(this.root, 3000, (current) => this.load(current));
  }

  turnTo(offset) {
    this.offset = offset;
    this.refresh();
  }

  async load(current) {
    if (this.search !== state.q) [this.search, this.offset] = [state.q, 0];
    const { offset } = this, nav = this.root.querySelector("nav");
    const page = await get("api/streams", { q: state.q, state: this.kind, sort: this.order(), offset, limit: size }).catch((error) => error);
    if (!current()) return;

    this.root.classList.toggle("stale", page instanceof Error);
    if (page instanceof Error) return show(nav.firstChild, `Out of date: ${page.message}`);
    const { total, streams } = page;
    this.root.hidden = !total && !this.whenEmpty;
    show(this.root.querySelector("tbody"), ...streams.map((s) => el("tr", s.stale && !s.problem ? "stale" : "", identity(s), ...this.cells(s, page))));
    pager(nav, { offset, size, total, shown: streams.length, whenEmpty: state.q?.trim() ? "No stream matches." : this.whenEmpty ?? "", turnTo: (to) => this.turnTo(to) });
  }
}

function identity(s) {
  const label = [s.name && el("strong", "", foreign(s.name)), s.name && s.unitId && " ", s.unitId && el("span", "quiet", foreign(s.unitId))].filter(Boolean);
  return el("td", "id", link(query({ ...state, deviceNum: s.deviceNum, channelNum: s.channelNum }),
    ...(label.length ? [el("p", "label", ...label)] : []), foreign(s.deviceNum), el("span", "quiet", "/", foreign(s.channelNum))));
}

const trend = (s, page) => el("td", "plot", sparkline(s.recent, page));
const loss = (rate, page) => (rate === undefined ? el("td", "number quiet", "–") : el("td", `number ${grade(rate, page)}`, percent(rate)));

function sending(s, page) {
  const [tone, text] = s.stale || !s.lastSeen ? ["", lastHeard(s, page.time)] : clock(s);
  return [trend(s, page), loss(s.recent.length ? s.recentMean : undefined, page), loss(lastLoss(s), page), el("td", `number ${tone}`, text)];
}

function silent(s, page) {
  const since = s.lastSeen ? duration(page.time - s.lastSeen) : "never heard";
  return [trend(s, page), loss(lastLoss(s), page), el("td", "number", since, ...(s.problem ? [el("p", "quiet", "not measured")] : []))];
}

// followStreams returns a function that asks again at once.
export function followStreams() {
  const order = $("#order");
  order.value = state.sort;
  order.value ||= "worst";
  const tables = [
    new Table("active", () => order.value, sending, "No stream is sending."),
    new Table("silent", () => "silent", silent, "No stream is silent."),
    new Table("unmeasured", () => "name", (s) => [el("td", "", foreign(s.problem))]),
  ];
  order.onchange = () => {
    remember({ sort: order.value });
    tables[0].turnTo(0);
  };
  return () => tables.forEach((table) => table.refresh());
}
