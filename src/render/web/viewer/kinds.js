/* The colour of each kind of wait and each state, and the small things drawn in them. */
import { html } from "./dom.js";
import { formatShare, formatTime } from "./format.js";
import { sum } from "./numbers.js";

/** The properties of palette.css. @type {Record<string, string[]>} */
const KINDS_BY_COLOUR = {
  cpu: ["cpu", "running"],
  queue: ["runqueue", "throttled", "frozen", "gc", "runnable"],
  lock: ["lock", "deadlock"],
  signal: ["condition", "channel"],
  disk: ["disk", "fault"],
  network: ["network"],
  peer: ["pipe", "poll", "child"],
  idle: ["idle"],
};

/** @param {string} kind or a state */
export function colourName(kind) {
  const entry = Object.entries(KINDS_BY_COLOUR).find(([, kinds]) => kinds.includes(kind));
  return entry ? entry[0] : "sleep";
}

/** The classes that set the properties --fill and --ink. @param {string} kind or a state */
export function kindClass(kind) {
  return `is-${colourName(kind)}${kind === "throttled" ? " striped" : ""}`;
}

/** @param {string} kind */
export function kindBadge(kind) {
  return html("span", `badge is-${colourName(kind)}`, kind);
}

/** @param {string} kind */
export function swatch(kind) {
  return html("span", `swatch ${kindClass(kind)}`);
}

/** @typedef {{name: string, ns: number}} Part a kind's or a state's time */

/** @param {ArrayLike<number>} times @param {string[]} names @returns {Part[]} */
export function partsOf(times, names) {
  return names.map((name, index) => ({ name, ns: times[index] })).filter(({ ns }) => ns > 0);
}

/** @param {Part[]} parts @param {number} whole the time of the bar's full width */
export function splitBar(parts, whole = sum(parts.map(({ ns }) => ns))) {
  const labels = parts.map(
    ({ name, ns }) => `${name} ${formatTime(ns)} (${formatShare(ns, whole)})`,
  );
  const pieces = parts.map(({ name, ns }, index) => {
    const piece = html("span", { class: kindClass(name), title: labels[index] });
    piece.style.width = `${(100 * ns) / whole}%`;
    return piece;
  });
  return html("span", { class: "bar", role: "img", "aria-label": labels.join(", ") }, ...pieces);
}

/** @param {string[]} names of kinds or states */
export function legend(names) {
  return html("span", "legend", ...names.map((name) => html("span", {}, swatch(name), name)));
}
