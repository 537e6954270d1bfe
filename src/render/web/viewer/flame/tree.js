/*
 * The call tree of one flame graph. A node finds its children only when it is wide enough to be
 * drawn, so the work follows the size of the screen and not the number of distinct frames.
 */
import { pathsFor } from "./paths.js";
import { BLOCKED, GROUP, RUNNING } from "../model.js";

/** @import { Matches } from "../matching.js" */
/** @import { Store } from "../store.js" */

/** @typedef {"wall" | "cpu" | "offcpu" | "wakeup" | "outside" | "task" | "request"} GraphKind */

/** @type {Partial<Record<GraphKind, number>>} */
const ONLY_STATE = { cpu: RUNNING, offcpu: BLOCKED };

export class FlameNode {
  /** @param {FlameNode | null} parent @param {number} name @param {number} frame */
  constructor(parent, name, frame) {
    this.parent = parent;
    this.name = name;
    /** The root's is 0. @type {number} */
    this.depth = parent ? parent.depth + 1 : 0;
    /** The groups whose stacks pass through here. @type {number[]} */
    this.groups = [];
    this.ns = 0;
    /** Any one of the frames that were merged here. */
    this.frame = frame;
    /** @type {FlameNode[] | null} */
    this.children = null;
    /** @type {Float64Array | null} */
    this.byKind = null;
  }

  /** From below the root down to this node. @returns {FlameNode[]} */
  path() {
    const nodes = [];
    for (let node = /** @type {FlameNode} */ (this); node.parent; node = node.parent) {
      nodes.push(node);
    }
    return nodes.reverse();
  }
}

export class FlameTree {
  /** @param {Store} store @param {GraphKind} kind */
  constructor({ model, state, selection }, kind) {
    this.model = model;
    this.selection = selection;
    this.kind = kind;
    this.inverted = state.invert;
    this.paths = pathsFor(model, state, kind === "wakeup");
  }

  /** @type {FlameNode | undefined} */
  #root;

  get root() {
    return (this.#root ??= this.#gather());
  }

  #gather() {
    const { kind, selection } = this;
    const { groups } = this.model;
    const root = new FlameNode(null, 0, 0);
    const only = ONLY_STATE[kind];
    const task = kind === "task" ? GROUP.task : 0;
    /** @type {Partial<Record<GraphKind, number[]>>} */
    const own = {
      wakeup: selection.woken,
      outside: selection.outside,
      request: selection.requested,
    };
    for (const group of own[kind] ?? selection.shown) {
      if ((groups.flags[group] & GROUP.task) !== task) continue;
      if (only !== undefined && groups.state[group] !== only) continue;
      root.groups.push(group);
      root.ns += selection.weights[group];
    }
    return root;
  }

  /** @param {Store} store */
  isCurrent({ model, selection, state }) {
    const samePaths = this.paths === pathsFor(model, state, this.kind === "wakeup");
    return samePaths && this.selection === selection && this.inverted === state.invert;
  }

  /** The group's frame at this distance from the top, or 0 past the end.
   * @param {number} group @param {number} index */
  frameAt(group, index) {
    return this.paths.frameAt(group, index, this.inverted);
  }

  /** Merged by name, heaviest first. @param {FlameNode} node */
  childrenOf(node) {
    if (node.children) return node.children;
    /** @type {Map<number, FlameNode>} */
    const byName = new Map();
    const names = this.model.frames.name;
    /** Mostly the same as for the group before. @type {FlameNode | undefined} */
    let child;
    for (const group of node.groups) {
      const frame = this.frameAt(group, node.depth);
      if (!frame) continue;
      if (child?.name !== names[frame]) child = byName.get(names[frame]);
      if (!child) byName.set(names[frame], (child = new FlameNode(node, names[frame], frame)));
      child.groups.push(group);
      child.ns += this.selection.weights[group];
    }
    node.children = [...byName.values()].sort((a, b) => b.ns - a.ns || a.name - b.name);
    return node.children;
  }

  /** The node's time by kind of wait. @param {FlameNode} node @returns {Float64Array} */
  kindsOf(node) {
    if (node.byKind) return node.byKind;
    const { parent } = node;
    if (parent?.byKind && parent.groups.length === node.groups.length) {
      return (node.byKind = parent.byKind);
    }
    const { kinds, weights } = this.selection;
    const byKind = new Float64Array(this.model.kinds.length);
    for (const group of node.groups) byKind[kinds[group]] += weights[group];
    return (node.byKind = byKind);
  }

  /** Follows these names down from the root as far as they exist. @param {number[]} names */
  descend(names) {
    let node = this.root;
    for (const name of names) {
      const child = this.childrenOf(node).find((candidate) => candidate.name === name);
      if (!child) break;
      node = child;
    }
    return node;
  }

  /** The heaviest group with a match. @param {Matches} matches */
  heaviestHolding(matches) {
    const { weights } = this.selection;
    const holding = this.root.groups.filter((group) => this.paths.holds(group, matches));
    return holding.length ? holding.reduce((a, b) => (weights[b] > weights[a] ? b : a)) : undefined;
  }

  /** The innermost match on the group's path. @param {number} group @param {Matches} matches */
  matchOn(group, matches) {
    const names = [];
    for (let frame; (frame = this.frameAt(group, names.length));) {
      names.push(this.model.frames.name[frame]);
    }
    const found = names.map((name) => matches.names[name]);
    const at = this.inverted ? found.indexOf(1) : found.lastIndexOf(1);
    return this.descend(names.slice(0, at + 1));
  }

  /** The time of the stacks that hold a match, each counted once. @param {Matches} matches */
  matchedNs(matches) {
    let ns = 0;
    for (const group of this.root.groups) {
      if (this.paths.holds(group, matches)) ns += this.selection.weights[group];
    }
    return ns;
  }

  /** @param {FlameNode} node */
  nameOf(node) {
    return node.parent ? this.model.text[node.name] : "all";
  }
}
