/* Who waited for whom: the heaviest waits between threads, with like-named ones merged if many. */
import { GROUP, RUNNING } from "./model.js";
import { addTo, largestFirst, sum } from "./numbers.js";

/** @import { Model } from "./model.js" */
/** @import { Store } from "./store.js" */

const MOST_EDGES = 12;
/** Threads stay apart as long as this few edges hold this much of the waiting. */
const CLEAR_PICTURE = { edges: 6, share: 0.9 };
const MOST_ONWARD_STEPS = 4;
const LEAST_EDGE_SHARE = 0.005;

/**
 * @typedef {{name: string, threads: number[]}} Party an interrupt has no threads
 * @typedef {{from: Party, to: Party, kind: number, ns: number, resources: Map<number, number>,
 *   onward: boolean}} Edge `onward` is a wait outside the selection, by a party that it waited for
 */

/** Each thread's party: those of one scope whose names differ only in a last number.
 * @param {Model} model @param {(thread: number) => number} scopeOf */
function partiesWithin(model, scopeOf) {
  /** @type {Map<string, Party>} */
  const parties = new Map();
  return Array.from(model.threads.pid, (_, thread) => {
    const name = model.threadName(thread);
    const stem = name.replace(/\d+$/, "*");
    const key = `${scopeOf(thread)} ${stem}`;
    const party = parties.get(key) ?? { name, threads: [] };
    parties.set(key, party);
    if (party.name !== name) party.name = stem;
    party.threads.push(thread);
    return party;
  });
}

/** Ways to make parties, finest first: not at all, within a process, and across processes.
 * @param {Model} model */
export function partyLevels(model) {
  const { pid, role } = model.threads;
  /** @type {((thread: number) => number)[]} */
  const scopes = [(thread) => thread, (thread) => pid[thread], (thread) => role[thread]];
  return scopes.map((scopeOf) => partiesWithin(model, scopeOf));
}

class EdgeFinder {
  /** @param {Store} store @param {Party[]} parties */
  constructor({ model, selection }, parties) {
    this.model = model;
    this.selection = selection;
    this.parties = parties;
    /** Those that only end waits, such as the timer. Each waiter has its own, so that few
     * arrows cross. @type {Map<string, Party>} */
    this.ends = new Map();
  }

  /** @param {number} group */
  #awaited(group) {
    const { awaited, thread, wakerRoot } = this.model.groups;
    const party = this.parties[awaited[group]];
    const among = party === this.parties[thread[group]];
    if (awaited[group] && !among) return party;

    let name = wakerRoot[group] ? this.model.frameName(wakerRoot[group]) : "[a CPU]";
    if (awaited[group]) name = party.threads.length > 1 ? `another ${party.name}` : "[itself]";
    const key = `${this.parties[thread[group]].threads[0]} ${name}`;
    const end = this.ends.get(key) ?? { name, threads: [] };
    this.ends.set(key, end);
    return end;
  }

  /** Heaviest first. @param {number[]} groups @param {boolean} onward */
  edgesOf(groups, onward) {
    const { thread, state, flags, resource } = this.model.groups;
    /** @type {Map<Party, Map<Party, Edge[]>>} */
    const known = new Map();
    /** @type {Edge[]} */
    const edges = [];
    for (const group of groups) {
      if (state[group] === RUNNING || flags[group] & (GROUP.task | GROUP.trimmed)) continue;
      const [from, to] = [this.parties[thread[group]], this.#awaited(group)];
      const [kind, ns] = [this.selection.kinds[group], this.selection.weights[group]];
      const targets = known.get(from) ?? new Map();
      const byKind = targets.get(to) ?? [];
      known.set(from, targets.set(to, byKind));
      if (!byKind[kind]) {
        edges.push((byKind[kind] = { from, to, kind, ns: 0, resources: new Map(), onward }));
      }
      byKind[kind].ns += ns;
      addTo(byKind[kind].resources, resource[group], ns);
    }
    return edges.sort((a, b) => b.ns - a.ns);
  }

  /** The heaviest wait that is not idle of each party that is waited for, but has no edge yet.
   * @param {Edge[]} edges */
  onwardEdges(edges) {
    // A thread that had the CPU was not waiting then.
    const blocked = edges.filter(({ kind }) => this.model.kinds[kind] !== "runqueue");
    const open = new Set(blocked.map(({ to }) => to).filter(({ threads }) => threads.length));
    for (const { from } of edges) open.delete(from);
    const { weights, kinds } = this.selection;
    const groups = [];
    for (let group = 0; open.size && group < weights.length; group++) {
      const busy = weights[group] && kinds[group] !== this.model.idleKind;
      if (busy && open.has(this.parties[this.model.groups.thread[group]])) groups.push(group);
    }
    return this.edgesOf(groups, true).filter(({ from }) => open.delete(from));
  }
}

/** @param {Store} store @param {Party[][]} levels
 * @returns {{finder: EdgeFinder, all: Edge[], totalNs: number}} */
function finestClearEdges(store, [parties, ...coarser]) {
  const finder = new EdgeFinder(store, parties);
  const all = finder.edgesOf(store.selection.shown, false);
  const times = all.map(({ ns }) => ns);
  const totalNs = sum(times);
  const clear = sum(times.slice(0, CLEAR_PICTURE.edges)) >= totalNs * CLEAR_PICTURE.share;
  return clear || !coarser.length ? { finder, all, totalNs } : finestClearEdges(store, coarser);
}

/** @param {Store} store @param {Party[][]} levels */
export function findWaits(store, levels) {
  const { finder, all, totalNs } = finestClearEdges(store, levels);
  const edges = all.slice(0, MOST_EDGES).filter(({ ns }) => ns >= all[0].ns * LEAST_EDGE_SHARE);
  const drawnNs = sum(edges.map(({ ns }) => ns));
  for (let step = 0; step < MOST_ONWARD_STEPS; step++) edges.push(...finder.onwardEdges(edges));
  return { edges, drawnNs, totalNs };
}

/** The names of what an edge's waits were for, heaviest first.
 * @param {Model} model @param {Edge} edge */
export function edgeResources(model, edge) {
  return largestFirst(edge.resources)
    .map(([name]) => model.text[name])
    .filter(Boolean);
}
