/* Numbers as people read them. */

/** @type {[number, string][]} */
const UNITS = [
  [1e9, "s"],
  [1e6, "ms"],
  [1e3, "\u00b5s"],
];

/** "8.62 s", "31 ms". @param {number} ns */
export function formatTime(ns) {
  const [size, unit] = UNITS.find(([least]) => ns >= least * 0.9995) ?? [1, "ns"];
  const value = ns / size;
  const digits = value >= 100 ? formatCount(value) : String(Number(value.toPrecision(3)));
  return ns ? `${digits}\u00a0${unit}` : "0";
}

/** @param {number} count */
export function formatCount(count) {
  // toLocaleString() is slow, most of all the first time.
  return String(Math.round(count)).replace(/\B(?=(\d{3})+$)/g, ",");
}

/** "1 wait", "2,000 waits". @param {number} count @param {string} noun */
export function counted(count, noun) {
  return `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** " in container NAME", or nothing. @param {{container?: string, pod?: string}} place */
export function containerWords({ container, pod }) {
  return container ? ` in container ${pod ? `${pod}/` : ""}${container}` : "";
}

/** @param {number} part @param {number} whole */
export function formatShare(part, whole) {
  const percent = whole ? (100 * part) / whole : 0;
  if (percent > 0 && percent < 0.05) return "<0.1%";
  return `${Number(percent.toFixed(1))}%`;
}

/** A moment of the recording, in seconds, as exact as `stepNs`.
 * @param {number} ns @param {number} stepNs */
export function formatMoment(ns, stepNs) {
  const decimals = Math.max(0, Math.min(6, Math.ceil(9 - Math.log10(stepNs) - 1e-9)));
  return `${(ns / 1e9).toFixed(decimals)}\u00a0s`;
}

/** @param {[number, number]} range */
export function formatRange([from, to]) {
  const stepNs = (to - from) / 100;
  return `${formatMoment(from, stepNs)} to ${formatMoment(to, stepNs)}`;
}

/** @param {string} text @param {number} most characters */
export function shorten(text, most) {
  if (text.length <= most) return text;
  return `${[...text.slice(0, 2 * most)].slice(0, most - 1).join("")}\u2026`;
}

/** @param {string} text */
export function capitalised(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}
