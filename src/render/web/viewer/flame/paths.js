/* Each group's frames from root to leaf, end to end in one array, for the flame graphs to share. */

/** @import { Matches } from "../matching.js" */
/** @import { Model } from "../model.js" */
/** @import { State } from "../store.js" */

export class FlamePaths {
  /** @param {Model} model @param {State} state @param {boolean} ofWakers */
  constructor(model, state, ofWakers) {
    const { groups, groupCount } = model;
    const none = new Int32Array(groupCount);
    // A path is these four in turn: a frame, two stacks and a frame. Any may be 0.
    const roots = ofWakers ? groups.wakerRoot : state.byThread ? groups.root : none;
    const users = ofWakers ? groups.wakerUser : groups.user;
    const kernels = !state.kernelFrames ? none : ofWakers ? groups.wakerKernel : groups.kernel;
    const markers = ofWakers ? groups.wakerMarker : groups.marker;
    this.parts = { roots, users, kernels, markers };
    this.model = model;
  }

  /** @type {{starts: Int32Array, frames: Int32Array | Uint16Array} | undefined} */
  #layout;

  #layOut() {
    const { groupCount, stackDepths, tables } = this.model;
    const { roots, users, kernels, markers } = this.parts;
    /** A group's path ends where that of the next starts. */
    const starts = new Int32Array(groupCount + 1);
    for (let group = 0; group < groupCount; group++) {
      const ends = Math.sign(roots[group]) + Math.sign(markers[group]);
      starts[group + 1] =
        starts[group] + ends + stackDepths[users[group]] + stackDepths[kernels[group]];
    }

    const narrow = tables.frames.name.length <= 0x10000;
    const frames = new (narrow ? Uint16Array : Int32Array)(starts[groupCount]);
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
    return { starts, frames };
  }

  /** 0 past the path's end. @param {number} group @param {number} index @param {boolean} fromLeaf */
  frameAt(group, index, fromLeaf) {
    const { starts, frames } = (this.#layout ??= this.#layOut());
    const start = starts[group];
    const end = starts[group + 1];
    if (index >= end - start) return 0;
    return frames[fromLeaf ? end - 1 - index : start + index];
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
