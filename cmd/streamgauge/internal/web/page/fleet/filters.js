// The period, the site, the unit and the search, kept in the address.
import { bindSearch, query, remember, state } from "./shared/api.js";
import { $, el, foreign, show } from "./shared/view.js";

const hour = 3_600_000;
const ago = (hours) => () => Date.now() - hours * hour;

// Last night began at 18:00 yesterday, and is never under twelve hours.
function lastEvening() {
  const evening = new Date();
  evening.setDate(evening.getDate() - 1);
  return Math.min(evening.setHours(18, 0, 0, 0), ago(12)());
}

const periods = new Map([
  ["night", ["Last night, until now", lastEvening]], ["1h", ["Last hour", ago(1)]], ["12h", ["Last 12 hours", ago(12)]],
  ["24h", ["Last 24 hours", ago(24)]], ["7d", ["Last 7 days", ago(7 * 24)]], ["30d", ["Last 30 days", ago(30 * 24)]],
]);
const preset = () => (periods.has(state.period) ? state.period : "night");
const custom = () => Boolean(state.from || state.to);

// chosenPeriod is as the API takes it. A period up to now begins no earlier than the records.
export const chosenPeriod = () => (custom() ? { from: state.from, to: state.to } : { since: periods.get(preset())[1]() });
export const chosenStreams = () => ({ site: state.site, unit: state.unit, q: state.q });

// samePeriod is the address of another view.
export const samePeriod = (values) => query({ ...values, period: state.period, from: state.from, to: state.to });

const option = (value, ...text) => Object.assign(el("option", "", ...text), { value });

export function showSiteChoices(sites) {
  const names = new Set([...sites.map((s) => s.site), state.site].filter(Boolean));
  show($("#site"), option("", "All sites"), ...[...names].map((name) => option(name, foreign(name).textContent)));
  $("#site").value = state.site ?? "";
}

// An input of the type datetime-local holds the wall's time.
const local = (ms) => (Number.isFinite(+ms) && +ms > 0 && +ms < 1e14 ? new Date(+ms - new Date(+ms).getTimezoneOffset() * 60_000).toISOString().slice(0, 16) : "");

export function bindFilters(changed) {
  const change = (values) => {
    remember({ ...values, offset: "", at: "" });
    $("#range").hidden = !custom();
    $("#unit").hidden = !state.unit;
    changed();
  };
  const showRange = () => ([$("#from").value, $("#to").value] = [local(state.from), local(state.to)]);
  show($("#period"), ...[...periods].map(([value, [text]]) => option(value, text)), option("custom", "From, to"));
  $("#period").value = custom() ? "custom" : preset();
  $("#range").hidden = !custom();
  showRange();
  $("#period").onchange = ({ target: { value } }) => {
    change(value === "custom" ? { period: "", from: Math.floor(periods.get(preset())[1]() / 60_000) * 60_000 } : { period: value, from: "", to: "" });
    showRange();
  };
  $("#from").onchange = ({ target }) => target.value && change({ from: Date.parse(target.value) });
  $("#to").onchange = ({ target }) => change({ to: Date.parse(target.value) || "" });
  $("#site").onchange = ({ target }) => change({ site: target.value, unit: "" });
  $("#unit").hidden = !state.unit;
  show($("#unit"), "Unit ", foreign(state.unit ?? ""), " ✕");
  $("#unit").onclick = () => change({ unit: "" });
  bindSearch($("#search"), changed);
}
