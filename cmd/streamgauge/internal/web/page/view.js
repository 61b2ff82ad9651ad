// Building blocks of the page. Strings only ever become text nodes, never markup.

export const $ = (selector) => document.querySelector(selector);

export function el(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

// show replaces only the children that changed, so that a refresh keeps a selection and the focus.
export function show(parent, ...children) {
  children.forEach((child, i) => {
    const node = typeof child === "string" ? new Text(child) : child;
    const old = parent.childNodes[i];
    if (!old) parent.append(node);
    else if (!old.isEqualNode(node)) old.replaceWith(node);
  });
  while (parent.childNodes.length > children.length) parent.lastChild.remove();
}

// foreign shows a device's text. Invisible characters are spelt out, so that two ids never look alike.
export function foreign(text) {
  const spelt = text.replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, (c) => (c === "\n" ? "\\n" : `\\u{${c.codePointAt(0).toString(16)}}`));
  return el("bdi", "", spelt);
}

export const count = (n) => n.toLocaleString("en");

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

function svg(tag, attributes) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return node;
}

// plot draws a bar a window, newest on the right. Every plot has the same scale, logarithmic up to
// 100 %, so that rows compare and 1 % still shows.
export function plot(losses, thresholds) {
  const slots = 30, step = 5, height = 24;
  const latest = losses.slice(-slots);
  const label = latest.length ? `Loss in percent, oldest first: ${latest.join(", ")}` : "No window has closed yet";
  const picture = svg("svg", { viewBox: `0 0 ${slots * step} ${height}`, preserveAspectRatio: "none", role: "img" });
  const title = svg("title", {});
  title.append(label);
  picture.append(title, svg("rect", { class: "axis", y: height - 1, width: slots * step - 1, height: 1 }));
  latest.forEach((loss, i) => {
    const tall = 2 + ((height - 2) * Math.log1p(loss)) / Math.log1p(100);
    const x = (slots - latest.length + i) * step;
    picture.append(svg("rect", { class: grade(loss, thresholds), x, y: height - tall, width: step - 1, height: tall }));
  });
  return picture;
}
