import { grade, svg } from "./shared/view.js";

// sparkline draws a bar a window, the last to be reported on the right. Each has the same scale, logarithmic up to
// 100 %, so that rows compare and 1 % still shows.
export function sparkline(losses, thresholds) {
  const slots = 30, step = 5, height = 24;
  const latest = losses.slice(-slots);
  const label = latest.length ? `Loss in percent, as reported: ${latest.join(", ")}` : "No window has closed yet";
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
