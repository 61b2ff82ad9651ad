// Rejects, a row for each sender and reason, so that a flood hides no other. A button for each reason shows that reason alone.
import { get, poll, remember, state } from "./shared/api.js";
import { $, count, el, foreign, moment, show } from "./shared/view.js";

// followRejects returns a function that asks again at once.
export function followRejects() {
  const refresh = poll($("#refused"), 2000, async (current) => {
    // The banner tells of a gateway that does not answer.
    const rejects = await get("api/rejects/senders", { q: state.q, reason: state.reason }).catch(() => null);
    if (rejects && current()) showRejects(rejects);
  });
  $("#reasons").onclick = ({ target }) => {
    if (!target.value) return;
    remember({ reason: state.reason === target.value ? "" : target.value });
    refresh();
  };
  return refresh;
}

function showRejects({ counts, total, senders }) {
  const focused = $("#reasons :focus")?.value;
  const buttons = Object.entries(counts).filter(([reason, n]) => n > 0 || reason === state.reason).map(([reason, n]) =>
    Object.assign(el("button", "", `${reason} ${count(n)}`), { value: reason, ariaPressed: String(reason === state.reason) }));
  show($("#reasons"), ...buttons);
  [...$("#reasons").children].find((button) => button.value === focused)?.focus({ preventScroll: true });

  const rows = senders.map(row);
  if (total > senders.length) rows.push(el("li", "quiet", `And ${count(total - senders.length)} more, which the search finds.`));
  if (!total) rows.push(el("li", "quiet", buttons.length ? "No reject matches." : "Nothing has been rejected."));
  show($("#rejects"), ...rows);
}

function row(r) {
  return el("li", "",
    el("div", "", el("p", "", el("strong", "", foreign(r.sender))), el("p", "quiet", `${count(r.count)} ×, last ${moment(r.time)}`)),
    el("div", "", el("p", "", foreign(r.cause)), el("p", "quiet", r.reason, ...(r.client ? [", from ", foreign(r.client)] : []))),
    el("div", "", el("p", "", el("code", "", foreign(r.topic))), el("p", "quiet", el("code", "", foreign(r.payload)))));
}
