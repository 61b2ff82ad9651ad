// What is wrong now: open incidents, and each site.
import { chosenStreams } from "./filters.js";
import { cell, IncidentTable } from "./incidents.js";
import { query, state } from "./shared/api.js";
import { $, count, el, foreign, link, moment, show } from "./shared/view.js";

export function nowView(refresh) {
  const incidents = new IncidentTable("Open incidents", "None is open.", 15, refresh), asked = () => ({ ...chosenStreams(), state: "open" });
  return {
    everyMs: 5000,
    csv: () => ["api/incidents", asked()],
    async load() {
      const drawIncidents = await incidents.load(asked());
      return (sites) => {
        drawIncidents();
        drawSites(sites);
      };
    },
  };
}

// These are in the order in which they are shown.
const states = { down: ["bad", "unheard"], problem: ["warn", "has a problem"], unknown: ["over", "no heartbeat yet"], up: ["good", "up"], removed: ["over", "removed"] };
const open = (site) => Object.values(site.openIncidents).reduce((sum, n) => sum + n, 0);

function drawSites(sites) {
  const order = (site) => Object.keys(states).indexOf(site.state);
  const shown = sites.filter((s) => !state.site || s.site === state.site).sort((a, b) => order(a) - order(b) || open(b) - open(a));
  $("#sites").hidden = !shown.length;
  show($("#sites tbody"), ...shown.map(row));
}

function row(s) {
  const [tone, text] = states[s.state];
  // What an unheard site last said is no longer so.
  const fresh = s.state === "up" || s.state === "problem";
  return el("tr", "",
    el("td", "", link(query({ view: "map", site: s.site }), foreign(s.site))),
    cell("", "", el("span", `dot ${tone}`, text + (s.muted ? ", muted" : "")), ...s.problems.map((problem) => el("p", fresh ? "" : "quiet", foreign(problem)))),
    cell("Heard ", "", s.lastHeartbeat ? moment(s.lastHeartbeat) : "never"),
    cell("Streams ", "number", fresh ? count(s.streams) + (s.silentStreams ? `, ${count(s.silentStreams)} silent` : "") : "–"),
    cell("Backlog ", "number", fresh ? count(s.backlog) : "–"),
    cell("Incidents ", "number", count(open(s))));
}
