// Building blocks of both pages. Strings only ever become text nodes, never markup.

export const $ = (selector) => document.querySelector(selector);

export function el(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

export const link = (href, ...children) => Object.assign(el("a", "", ...children), { href });

// show replaces only the children that changed, so that a refresh keeps a selection. The focus follows its link to a new place.
export function show(parent, ...children) {
  const focused = parent.querySelector("a:focus");
  children.forEach((child, i) => {
    const node = typeof child === "string" ? new Text(child) : child;
    const old = parent.childNodes[i];
    if (!old) parent.append(node);
    else if (!old.isEqualNode(node)) old.replaceWith(node);
  });
  while (parent.childNodes.length > children.length) parent.lastChild.remove();
  if (focused && !focused.isConnected) [...parent.querySelectorAll("a")].find((a) => a.href === focused.href)?.focus({ preventScroll: true });
}

// foreign shows a device's text. Invisible characters are spelt out, so that two ids never look alike.
export function foreign(text) {
  const spelt = text.replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, (c) => (c === "\n" ? "\\n" : `\\u{${c.codePointAt(0).toString(16)}}`));
  return el("bdi", "", spelt);
}

export const count = (n) => n.toLocaleString("en");

export const percent = (rate) => `${rate.toFixed(2)} %`;

// Times are in the browser's zone, and name it.
const format = (options) => new Intl.DateTimeFormat(undefined, { hourCycle: "h23", timeZoneName: "short", month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", ...options });
const toTheMinute = format({}), toTheSecond = format({ second: "2-digit" });
const fitting = (...times) => (times.every((ms) => ms % 60_000 < 1000) ? toTheMinute : toTheSecond);

export const moment = (ms) => fitting(ms).format(ms);
export const period = (from, to) => fitting(from, to).formatRange(from, Math.max(from, to));
export const roughPeriod = (from, to) => toTheMinute.formatRange(from, Math.max(from, to));
export const zone = (ms) => toTheMinute.formatToParts(ms).find((part) => part.type === "timeZoneName").value;

// pager fills a nav that has a caption and two buttons.
export function pager(nav, { offset, size, shown, total, whenEmpty, turnTo }) {
  const [caption, previous, next] = nav.children;
  show(caption, total ? `${count(offset + 1)}–${count(offset + shown)} of ${count(total)}` : whenEmpty);
  Object.assign(previous, { disabled: offset === 0, hidden: total <= size, onclick: () => turnTo(Math.max(0, offset - size)) });
  Object.assign(next, { disabled: offset + size >= total, hidden: total <= size, onclick: () => turnTo(offset + size) });
  if (offset > 0 && offset >= total) turnTo(Math.max(0, Math.ceil(total / size) - 1) * size);
}

const units = [["y", 365 * 86400], ["d", 86400], ["h", 3600], ["min", 60]];

export function duration(ms) {
  const seconds = Math.max(0, ms / 1000);
  const [unit, size] = units.find(([, size]) => seconds >= 2 * size) ?? ["s", 1];
  return `${Math.floor(seconds / size)} ${unit}`;
}

export function grade(loss, { degradedThreshold, severeThreshold }) {
  if (loss >= severeThreshold) return "bad";
  return loss >= degradedThreshold ? "warn" : "good";
}

export function svg(tag, attributes) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return node;
}
