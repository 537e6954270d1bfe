/* Applies the filters to the groups, and keeps count of what each one hid. */
import { matchFrames, matchThreads } from "./matching.js";
import { BLOCKED, GROUP, RUNNING, STATES } from "./model.js";

/** @import { Model } from "./model.js" */
/** @import { Matches } from "./matching.js" */
/** @import { State, Store } from "./store.js" */

/** The time of requests is summed by stack, and so has no moments, lengths or threads. */
const FILTERS_OF_REQUESTS = ["include", "exclude", "kinds"];

/** Each group's time within the range. A span's time is taken as spread evenly over it.
 * @param {Model} model @param {[number, number] | null} range */
function weighGroups(model, range) {
  if (!range) return model.groupNs;
  const { group, start, end, ns } = model.spans;
  const [from, to] = range;
  const weights = new Float64Array(model.groupCount);
  weights.set(model.groupNs.subarray(model.firstRequestGroup), model.firstRequestGroup);
  for (let span = 0; span < ns.length; span++) {
    const overlap = Math.min(end[span], to) - Math.max(start[span], from);
    if (start[span] >= from && start[span] < to && end[span] <= to) {
      weights[group[span]] += ns[span];
    } else if (overlap > 0) {
      weights[group[span]] += (ns[span] * overlap) / (end[span] - start[span]);
    }
  }
  return weights;
}

/** @param {Model} model @param {boolean} presets */
function judgeGroups({ groups, idleKind }, presets) {
  const kinds = new Uint8Array(presets ? groups.kind : groups.plainKind);
  const idle = presets ? GROUP.idle : GROUP.plainIdle;
  return kinds.map((kind, group) => (groups.flags[group] & idle ? idleKind : kind));
}

/** @typedef {"thread" | "include" | "exclude" | "minDigits" | "finding" | "kinds"} GroupFilter */
/** @typedef {[GroupFilter, (group: number, withWaker: boolean) => unknown]} Hider */

/** Whether a group's stack has a match. `withWaker` adds the waker's stack, for its graph. A waker
 * that is no thread, such as [timer], says what the wait was, and so always counts.
 * @param {Model} model @param {Matches} matches @param {number} group @param {boolean} withWaker */
function groupHolds(model, { frames, stacks }, group, withWaker) {
  const { root, user, kernel, marker, wakerRoot, wakerUser, wakerKernel, wakerMarker } =
    model.groups;
  return (
    frames[root[group]] | stacks[user[group]] | stacks[kernel[group]] | frames[marker[group]] ||
    (frames[wakerRoot[group]] && (withWaker || model.frameName(wakerRoot[group])[0] === "[")) ||
    (withWaker &&
      stacks[wakerUser[group]] | stacks[wakerKernel[group]] | frames[wakerMarker[group]])
  );
}

/** The filters in force, each with its test of whether it hides a group.
 * @param {Model} model @param {State} state @param {Selected} selection */
function hidersOf(model, state, { threads, kinds }) {
  const { groups } = model;
  const include = matchFrames(model, state.include);
  const exclude = matchFrames(model, state.exclude);
  /** @type {Hider[]} */
  const all = [
    ["thread", (group) => !threads[groups.thread[group]]],
    ["include", (group, withWaker) => include && !groupHolds(model, include, group, withWaker)],
    ["exclude", (group, withWaker) => exclude && groupHolds(model, exclude, group, withWaker)],
    [
      "minDigits",
      (group) => groups.state[group] !== RUNNING && groups.digits[group] < state.minDigits,
    ],
    ["finding", (group) => groups.finding[group] !== state.finding],
    ["kinds", (group) => !state.kinds.includes(kinds[group])],
  ];
  return all.filter(([key]) => (key === "kinds" ? state.kinds.length : state[key]));
}

/** @param {Store} store @param {number} group @param {boolean} withWaker
 * @returns {(GroupFilter | "range")[]} */
export function filtersHiding({ selection }, group, withWaker) {
  const keys = selection.hiders.filter(([, hides]) => hides(group, withWaker)).map(([key]) => key);
  return selection.weights[group] ? keys : [...keys, "range"];
}

export class Selected {
  /** @param {Model} model @param {State} state */
  constructor(model, state) {
    /** By group: its time in the range, and its kind, or "idle". */
    this.weights = weighGroups(model, state.range);
    this.kinds = judgeGroups(model, state.presets);
    /** By thread: whether the thread filter keeps it. */
    this.threads = matchThreads(model, state.thread);
    this.hiders = hidersOf(model, state, this);
    /** By group: whether the filters keep it, leaving aside the range and the idle switch. */
    this.kept = new Uint8Array(model.groupCount);
    /** The target's groups that pass everything. @type {number[]} */
    this.shown = [];
    /** The same of threads outside the target. @type {number[]} */
    this.outside = [];
    /** The target's blocked groups that pass, with their wakers' stacks. @type {number[]} */
    this.woken = [];

    /** Thread time by state, with idle time last whatever the idle switch says. */
    this.byState = new Float64Array(STATES.length + 1);
    /** These three offer a filter to the reader, and so follow every filter but that one. */
    this.byKind = new Float64Array(model.kinds.length);
    this.tasksByKind = new Float64Array(model.kinds.length);
    this.byFinding = new Float64Array(model.report.findings.length + 1);
    /** The time that each filter hid, of what those before it had left. */
    this.hidden = { thread: 0, include: 0, exclude: 0, minDigits: 0, finding: 0, kinds: 0 };
    /** The same for the wakers' graph. */
    this.hiddenWoken = { ...this.hidden };

    for (let group = 0; group < model.firstRequestGroup; group++) this.#add(model, state, group);

    const hiders = this.hiders.filter(([key]) => FILTERS_OF_REQUESTS.includes(key));
    /** The groups of requests' time that pass. @type {number[]} */
    this.requested = [];
    for (let group = model.firstRequestGroup; group < model.groupCount; group++) {
      if (!hiders.some(([, hides]) => hides(group, false))) this.requested.push(group);
    }
  }

  /** @param {number} group @param {boolean} withWaker @param {GroupFilter} [ignored] */
  #firstHider(group, withWaker, ignored) {
    for (const [key, hides] of this.hiders) {
      if (key !== ignored && hides(group, withWaker)) return key;
    }
    return null;
  }

  /** @param {Model} model @param {State} state @param {number} group */
  #add({ groups, idleKind }, state, group) {
    const [ns, kind, flags] = [this.weights[group], this.kinds[group], groups.flags[group]];
    const hiddenBy = this.#firstHider(group, false);
    /** @param {GroupFilter} key */
    const passesBut = (key) =>
      !hiddenBy || (hiddenBy === key && !this.#firstHider(group, false, key));
    const drawn = kind !== idleKind || state.idle;
    this.kept[group] = hiddenBy ? 0 : 1;
    if (!ns) return;
    if (flags & GROUP.outside) {
      if (drawn && !hiddenBy) this.outside.push(group);
      return;
    }

    const ofThread = !(flags & GROUP.task);
    if (ofThread && !hiddenBy) {
      this.byState[kind === idleKind ? STATES.length : groups.state[group]] += ns;
    }
    if (passesBut("finding")) this.byFinding[groups.finding[group]] += ns;
    if (!drawn) return;
    if (passesBut("kinds")) (ofThread ? this.byKind : this.tasksByKind)[kind] += ns;
    if (!hiddenBy) this.shown.push(group);
    else if (ofThread) this.hidden[hiddenBy] += ns;

    if (!ofThread || groups.state[group] !== BLOCKED) return;
    const wakerHiddenBy = this.#firstHider(group, true);
    if (wakerHiddenBy) this.hiddenWoken[wakerHiddenBy] += ns;
    else this.woken.push(group);
  }
}
