/* Leads the reader to a frame: finds a graph that has it, and lifts whatever hides it there. */
import { matchFrames } from "./matching.js";
import { GROUP } from "./model.js";
import { filtersHiding } from "./selection.js";
import { noFilters } from "./store.js";

/** @import { GraphKind } from "./flame/tree.js" */
/** @import { Matches } from "./matching.js" */
/** @import { Model } from "./model.js" */
/** @import { Store } from "./store.js" */

/** @typedef {{stack: string[], tid?: number}} Origin where a finding says that the frame was */
/** @typedef {{group: number, ofWaker: boolean, inKernel: boolean, score: number[]}} Sighting */

/** By stack: how many frames from its root are those of `names`.
 * @param {Model} model @param {string[]} names */
function commonDepths(model, names) {
  const { parentDistance, frame } = model.tables.stacks;
  const common = new Uint16Array(frame.length);
  for (let stack = 1; stack < frame.length; stack++) {
    const depth = common[stack - parentDistance[stack]];
    const unbroken = depth === model.stackDepths[stack] - 1;
    common[stack] = depth + Number(unbroken && model.frameName(frame[stack]) === names[depth]);
  }
  return common;
}

/** @param {number[]} score @param {number[]} other */
function outscores(score, other) {
  const at = score.findIndex((part, index) => part !== other[index]);
  return score[at] > other[at];
}

/** Of the stacks with a match, that most like the origin's, and of those the heaviest.
 * @param {Store} store @param {Matches} matches @param {Origin} origin */
function bestSighting({ model, selection }, { stacks }, { stack, tid }) {
  const { groups, threads } = model;
  const common = commonDepths(model, stack);
  /** @type {Sighting | undefined} */
  let best;
  for (const ofWaker of [false, true]) {
    const [users, kernels, owners] = ofWaker
      ? [groups.wakerUser, groups.wakerKernel, groups.awaited]
      : [groups.user, groups.kernel, groups.thread];
    for (let group = 0; group < model.firstRequestGroup; group++) {
      if (!stacks[users[group]] && !stacks[kernels[group]]) continue;
      if (ofWaker && groups.flags[group] & (GROUP.outside | GROUP.task)) continue;
      const score = [
        common[users[group] || kernels[group]],
        Number(threads.tid[owners[group]] === tid),
        Number(!ofWaker),
        Number(selection.kinds[group] !== model.idleKind),
        model.groupNs[group],
      ];
      if (best && !outscores(score, best.score)) continue;
      best = { group, ofWaker, inKernel: !stacks[users[group]], score };
    }
  }
  return best;
}

/** @param {Model} model @param {Sighting} sighting @returns {GraphKind} */
function graphOf({ groups }, { group, ofWaker }) {
  if (ofWaker) return "wakeup";
  if (groups.flags[group] & GROUP.outside) return "outside";
  return groups.flags[group] & GROUP.task ? "task" : "wall";
}

/** @param {Store} store @param {string} name @param {Origin} origin */
export function goToFrame(store, name, origin) {
  const { model, state, selection } = store;
  const search = `"${name}"`;
  const matches = matchFrames(model, search);
  const sighting = matches && bestSighting(store, matches, origin);
  if (!sighting) return store.set({ search });
  const { group, ofWaker, inKernel } = sighting;
  const lifted = filtersHiding(store, group, ofWaker).map((key) => [key, noFilters()[key]]);
  store.set({
    ...Object.fromEntries(lifted),
    search,
    idle: state.idle || selection.kinds[group] === model.idleKind,
    kernelFrames: state.kernelFrames || inKernel,
  });
  store.graphs.get(graphOf(model, sighting))?.showMatch(group);
}

/** Goes to the heaviest stack with a match, in the first graph that has any.
 * @param {Store} store */
export function goToMatch(store) {
  for (const graph of store.graphs.values()) if (graph.showMatch()) return;
}
