// The latest rejects. A button for each reason shows that reason alone, so that a flood hides no other.
import { $, count, el, foreign, show } from "./view.js";

const shown = 8;
let rejects;
let only = "";

$("#reasons").onclick = ({ target }) => {
  if (!target.value) return;
  only = only === target.value ? "" : target.value;
  showRejects(rejects);
};

export function showRejects(latest) {
  rejects = latest;
  const focused = $("#reasons :focus")?.value;
  const buttons = Object.entries(rejects.counts).filter(([, n]) => n > 0).map(([reason, n]) =>
    Object.assign(el("button", "", `${reason} ${count(n)}`), { value: reason, ariaPressed: String(reason === only) }));
  // A restart of the gateway can take the chosen reason away.
  if (!rejects.counts[only]) only = "";
  show($("#reasons"), ...buttons);
  buttons.find((button) => button.value === focused)?.focus({ preventScroll: true });

  const rows = (only ? rejects.latest.filter((r) => r.reason === only) : rejects.latest.slice(0, shown)).map(row);
  show($("#rejects"), ...(rows.length ? rows : [el("li", "quiet", "Nothing has been rejected.")]));
}

function row(r) {
  const time = new Date(r.time).toLocaleString(undefined, { month: "short", day: "numeric", hour: "numeric", minute: "2-digit", second: "2-digit" });
  return el("li", "",
    el("span", "quiet", time),
    el("div", "", el("p", "", foreign(r.cause)), el("p", "quiet", r.reason, ...(r.client ? [", from ", foreign(r.client)] : []))),
    el("div", "", el("p", "", el("code", "", foreign(r.topic))), el("p", "quiet", el("code", "", foreign(r.payload)))));
}
