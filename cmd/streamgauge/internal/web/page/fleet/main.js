// The fleet page has three views. The address says which, and all else that it shows.
import { cameraView } from "./camera.js";
import { bindFilters, showSiteChoices } from "./filters.js";
import { mapView } from "./map.js";
import { nowView } from "./now.js";
import { get, poll, query, state } from "./shared/api.js";
import { showUnreachable, showVerdict } from "./shared/verdict.js";
import { $, show } from "./shared/view.js";

const name = ["map", "camera"].includes(state.view) ? state.view : "now";
document.body.classList.add(`${name}-view`);
$(`#views [data-view="${name}"]`)?.setAttribute("aria-current", "page");

poll($("#health"), 5000, () => get("api/status").then(showStatus, (error) => showUnreachable("centre", error)));

function showStatus(s) {
  document.title = `${s.ok && !s.openIncidents ? "" : "⚠ "}streamgauge fleet`;
  showVerdict(!s.ok ? "bad" : s.openIncidents ? "warn" : "good", s.summary, s.problems, s.notes);
  // The other views are of the past, and need the banner only when something is amiss.
  $("#verdict").classList.toggle("calm", s.ok);
}

// A view loads what it shows, and returns a function that draws it.
const view = { now: nowView, map: mapView, camera: cameraView }[name](() => refresh());
const refresh = poll($("#view"), view.everyMs, async (current) => {
  const [path, values] = view.csv();
  $("#export").href = path + query({ ...values, format: "csv" });
  const loaded = await Promise.all([get("api/sites"), view.load()]).catch((error) => error);
  if (!current()) return;
  $("#view").classList.toggle("stale", loaded instanceof Error);
  show($("#error"), ...(loaded instanceof Error ? [`Not up to date: ${loaded.message}.`] : []));
  if (loaded instanceof Error) return;
  const [{ sites }, draw] = loaded;
  $("#start").hidden = sites.some((site) => site.lastHeartbeat);
  showSiteChoices(sites);
  draw(sites);
  document.body.classList.add("drawn");
});
bindFilters(refresh);
