// The verdict, the three links and the backlog.
import { showVerdict } from "./shared/verdict.js";
import { $, count, duration, el, moment, show } from "./shared/view.js";

export function showStatus(s) {
  document.title = `${s.ok ? "" : "⚠ "}${s.site} · streamgauge`;
  show($("#site"), s.site);
  show($("#about"), `${s.version} · up ${duration(s.time - s.started)} · updated ${moment(s.time)}`);
  showVerdict(s.ok ? "good" : s.ready ? "warn" : "bad", s.summary, s.problems, s.notes);
  showStart(s.firstSample);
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

function showStart(first) {
  $("#start").hidden = !first;
  if (!first) return;
  $("#by-mqtt").hidden = !first.topic;
  $("#by-command").hidden = !first.command;
  show($("#topic"), first.topic);
  show($("#command"), first.command);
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
