/* Each group's frames from root to leaf, end to end in one array, for the flame graphs to share. */

/** @import { Matches } from "../matching.js" */
/** @import { Model } from "../model.js" */
/** @import { State } from "../store.js" */

export class FlamePaths {
  /** @param {Model} model @param {State} state @param {boolean} ofWakers */
  constructor({ groups, groupCount, stackDepths, tables }, state, ofWakers) {
    const none = new Int32Array(groupCount);
    // A path is these four in turn: a frame, two stacks and a frame. Any may be 0.
    const roots = ofWakers ? groups.wakerRoot : state.byThread ? groups.root : none;
    const users = ofWakers ? groups.wakerUser : groups.user;
    const kernels = !state.kernelFrames ? none : ofWakers ? groups.wakerKernel : groups.kernel;
    const markers = ofWakers ? groups.wakerMarker : groups.marker;
    this.parts = { roots, users, kernels, markers };

    /** A group's path ends where that of the next starts. */
    const starts = (this.starts = new Int32Array(groupCount + 1));
    for (let group = 0; group < groupCount; group++) {
      const ends = Math.sign(roots[group]) + Math.sign(markers[group]);
      starts[group + 1] =
        starts[group] + ends + stackDepths[users[group]] + stackDepths[kernels[group]];
    }

    const frames = (this.frames = new Int32Array(starts[groupCount]));
    const { parentDistance, frame } = tables.stacks;
    /** Writes backwards from `end`, and returns the start. @param {number} leaf @param {number} end */
    const write = (leaf, end) => {
      for (let stack = leaf; stack; stack -= parentDistance[stack]) frames[--end] = frame[stack];
      return end;
    };
    for (let group = 0; group < groupCount; group++) {
      let end = starts[group + 1];
      if (markers[group]) frames[--end] = markers[group];
      end = write(users[group], write(kernels[group], end));
      if (roots[group]) frames[end - 1] = roots[group];
    }
  }

  /** 0 past the path's end. @param {number} group @param {number} index @param {boolean} fromLeaf */
  frameAt(group, index, fromLeaf) {
    const start = this.starts[group];
    const end = this.starts[group + 1];
    if (index >= end - start) return 0;
    return this.frames[fromLeaf ? end - 1 - index : start + index];
  }

  /** @param {number} group @param {Matches} matches */
  holds(group, { frames, stacks }) {
    const { roots, users, kernels, markers } = this.parts;
    return (
      frames[roots[group]] | stacks[users[group]] | stacks[kernels[group]] | frames[markers[group]]
    );
  }
}

/** The newest of the threads' own, and of their wakers'.
 * @type {Map<boolean, {switches: string, paths: FlamePaths}>} */
const newestPaths = new Map();

/** The same object as long as the switches for frames stay as they are.
 * @param {Model} model @param {State} state @param {boolean} ofWakers */
export function pathsFor(model, state, ofWakers) {
  const switches = `${state.byThread} ${state.kernelFrames}`;
  let newest = newestPaths.get(ofWakers);
  if (newest?.switches !== switches) {
    newestPaths.set(
      ofWakers,
      (newest = { switches, paths: new FlamePaths(model, state, ofWakers) }),
    );
  }
  return newest.paths;
}
