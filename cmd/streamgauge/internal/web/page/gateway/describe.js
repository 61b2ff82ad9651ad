// Words for a stream, in the lists and in its own view.
import { duration } from "./shared/view.js";

const undatable = { stuck: "stuck", coarse: "too coarse", uptime: "an uptime", unset: "not set" };

// clock returns a class and a text. Only a stream that is sending says anything of its clock.
export function clock({ clockOffsetMs: offset, clockFault: fault, lastSeen, stale, silent }) {
  if (!lastSeen || stale || silent) return ["quiet", "–"];
  if (offset === null) return ["quiet", "not sent"];
  if (undatable[fault]) return ["warn", `${undatable[fault]}, dated on arrival`];
  // The offset includes the time on the way, and is kept only to within a second.
  if (Math.abs(offset) < 2000) return ["quiet", "on time"];
  return ["warn", `${duration(Math.abs(offset))} ${offset > 0 ? "ahead" : "behind"}${fault ? ", corrected" : ""}`];
}

export const lastHeard = ({ lastSeen }, now) => (lastSeen ? `heard ${duration(now - lastSeen)} ago` : "not heard yet");

// lastLoss is that of the newest sample, or else of the last window, or undefined.
export const lastLoss = (s) => s.latest?.lostRate ?? s.recent.at(-1);
