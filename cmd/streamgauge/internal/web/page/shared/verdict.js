// The banner that says how the gateway or the centre is, or why the page cannot tell.
import { Refusal } from "./api.js";
import { $, el, show } from "./view.js";

export function showVerdict(grade, summary, problems, notes = []) {
  document.body.classList.remove("stale");
  $("#verdict").className = `panel ${grade}`;
  show($("#summary"), summary);
  show($("#findings"), ...problems.map((f) => finding("", f, summary)), ...notes.map((f) => finding("quiet", f)));
}

// showUnreachable is for a server that is called "gateway" or "centre".
export function showUnreachable(server, error) {
  const refused = error instanceof Refusal && [401, 403].includes(error.status);
  const what = `What is shown below is out of date${error instanceof Refusal && error.status !== 401 ? `: ${error.message}` : ""}.`;
  if (!refused) showVerdict("bad", `The ${server} does not answer.`, [{ what, do: "Check that it is running. This page keeps trying." }]);
  else showVerdict("bad", `The ${server} wants its token.`, [{ what, do: "Reload the page, and give `--http-token` as the password, with any user name." }]);
  document.title = "⚠ streamgauge";
  document.body.classList.add("stale");
}

function finding(className, f, summary) {
  const advice = f.do.split("`").map((part, i) => (i % 2 ? el("code", "", part) : part));
  return el("li", className, ...(f.what === summary ? [] : [el("strong", "", f.what), " "]), ...advice);
}
