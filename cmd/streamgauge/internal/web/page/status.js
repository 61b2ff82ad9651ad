// The verdict, the three links and the backlog.
import { $, count, duration, el, show } from "./view.js";

export function showStatus(s) {
  document.title = `${s.ok ? "" : "⚠ "}${s.site} · streamgauge`;
  document.body.classList.remove("stale");
  show($("#site"), s.site);
  show($("#about"), `${s.version} · up ${duration(s.time - s.started)} · updated ${new Date(s.time).toLocaleTimeString()}`);
  showVerdict(s.ok ? "good" : s.ready ? "warn" : "bad", s.summary, [
    ...s.problems.map((f) => finding("", f)),
    ...s.notes.map((f) => finding("quiet", f)),
  ]);
  show($("#cards"),
    link("MQTT", s.links.mqtt, `${count(s.samples.stored)} samples stored`),
    link("Redis", s.links.redis, s.room.text),
    link("NATS", s.links.nats, `${count(s.delivered)} results delivered${unconfirmed(s.unconfirmed)}`),
    backlog(s.backlog));
  show($("#stream-counts"), s.streams ? `${count(s.streams.total)}, of which ${count(s.streams.silent)} silent` : "");
  show($("#legend"), "Each bar is a window's mean loss:",
    el("span", "dot good", `under ${s.degradedThreshold} %`),
    el("span", "dot warn", `from ${s.degradedThreshold} %`),
    el("span", "dot bad", `from ${s.severeThreshold} %`));
}

export function showUnreachable(error) {
  document.title = "⚠ streamgauge";
  document.body.classList.add("stale");
  showVerdict("bad", "The gateway does not answer.", [
    finding("", { what: `What is shown below is out of date (${error.message.trim()}).`, do: "Check that it is running. This page keeps trying." }),
  ]);
}

function showVerdict(grade, summary, findings) {
  $("#verdict").className = `panel ${grade}`;
  show($("#summary"), summary);
  show($("#findings"), ...findings);
}

function finding(className, f) {
  const advice = f.do.split("`").map((part, i) => (i % 2 ? el("code", "", part) : part));
  return el("li", className, el("strong", "", f.what), " ", ...advice);
}

function card(name, grade, text, ...details) {
  return el("article", "panel", el("h3", `dot ${grade}`, name), el("p", "lead", text), ...details.map((d) => el("p", "quiet", d)));
}

function link(name, { up, ok, text, target }, detail) {
  return card(name, ok ? "good" : up ? "warn" : "bad", text, detail, el("code", "", target));
}

function unconfirmed(kept) {
  return kept?.results ? `, ${count(kept.results)} kept as unconfirmed` : "";
}

function backlog(b) {
  if (!b) return card("Backlog", "bad", "unknown while Redis is down");
  // Results pass through in under a second, so only one that has waited is worth a colour.
  const waiting = b.ageSeconds >= 5 || b.parked > 0 || b.paused;
  return card("Backlog", waiting ? "warn" : "good", b.text,
    `${count(b.list)} new, ${count(b.delay)} to retry, ${count(b.parked)} parked`);
}
