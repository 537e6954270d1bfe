/* Finds the names, stacks and threads that the reader's patterns mean. */

/** @import { Model } from "./model.js" */

/** Any part of a name, "a whole name", or a /regular expression/, as in flame_svg.js.
 * @param {string} pattern
 * @returns {((name: string) => boolean) | null} null for an expression that is not valid */
export function compilePattern(pattern) {
  const [inside, lower] = [pattern.slice(1, -1), pattern.toLowerCase()];
  if (/^".+"$/s.test(pattern)) return (name) => name === inside;
  if (!/^\/.+\/$/.test(pattern)) return (name) => name.toLowerCase().includes(lower);
  try {
    const expression = new RegExp(inside, "i");
    return (name) => expression.test(name);
  } catch {
    return null;
  }
}

/** @param {string} text */
export function literalPattern(text) {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
}

/** @typedef {{names: Uint8Array, frames: Uint8Array, stacks: Uint8Array}} Matches by number */

/** @param {Model} model @param {(name: string) => boolean} accepts @returns {Matches} */
function findMatches(model, accepts) {
  const names = new Uint8Array(model.text.map((name) => Number(accepts(name))));
  names[0] = 0;
  const frames = Uint8Array.from(model.frames.name, (name) => names[name]);
  const { parentDistance, frame } = model.tables.stacks;
  const stacks = new Uint8Array(frame.length);
  for (let stack = 1; stack < frame.length; stack++) {
    stacks[stack] = frames[frame[stack]] | stacks[stack - parentDistance[stack]];
  }
  return { names, frames, stacks };
}

/** @type {Map<string, Matches>} */
const recentMatches = new Map();

/** Null for an empty or invalid pattern. @param {Model} model @param {string} pattern */
export function matchFrames(model, pattern) {
  const accepts = pattern && compilePattern(pattern);
  if (!accepts) return null;
  const matches = recentMatches.get(pattern) ?? findMatches(model, accepts);
  if (recentMatches.size > 8) recentMatches.clear();
  recentMatches.set(pattern, matches);
  return matches;
}

/** From "tid N", "pid N", or a bare tid. @param {string} pattern */
export function threadId(pattern) {
  const found = /^\s*(?:(tid|pid)[\s:=]*)?(\d+)\s*$/i.exec(pattern);
  const column = found?.[1]?.toLowerCase() === "pid" ? "pid" : "tid";
  return found && { column, id: Number(found[2]) };
}

/** By thread. The pattern is an id, or one for names. @param {Model} model @param {string} pattern */
export function matchThreads(model, pattern) {
  const byId = threadId(pattern);
  if (byId) return Array.from(model.threads[byId.column], (id) => id === byId.id);
  const accepts = compilePattern(pattern) ?? (() => true);
  return Array.from(model.threads.tid, (_, thread) => accepts(model.threadName(thread)));
}
