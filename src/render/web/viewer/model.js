/*
 * The report's data, which never changes. Times are nanoseconds from the start of the recording.
 *
 * A *group* is the events that differ only in when they happened, and a *span* is one or more of a
 * group's events with their time. Every picture is summed from those two tables. Names are numbers
 * in `text`. The last groups are the time that requests waited for, and have no spans.
 */
import { indexes } from "./numbers.js";

/** @import { Table } from "./unpack.js" */

/**
 * Parts of the JSON report, which the manual describes.
 * @typedef {{container?: string, pod?: string}} Contained
 * @typedef {Contained & {pid: number, tid: number, comm: string, threads: number, kind: string,
 *   resource: string, operation: string, function: string, idle: boolean, stack: string[]}} Place
 * @typedef {Place & {share: number, doubt?: string}} Link
 * @typedef {Place & {ns: number, count: number, p50_ns: number, p99_ns: number, max_ns: number,
 *   severity: string, resources: number, clipped: boolean, maybe_idle: boolean, advice: string,
 *   idle_reason?: string, cause_of?: number, chain: Link[], ended_by?: string, chain_gap?: string,
 *   other_callers: {ns: number, stack: string[]}[], tasks?: number, critical_ns?: number,
 *   predicted?: {mean_ns?: number, elapsed_ns?: number}} & Partial<OfRequests>} Finding
 * @typedef {{function: string, file: string, line: number}} Source
 * @typedef {Contained & {pid: number, tid: number, comm: string, kind: string, resource: string,
 *   stack: string[], depth: number, source?: Source}} Step
 * @typedef {Link & {depth: number, ns: number, request_ns?: number, source?: Source}} Branch
 * @typedef {Step & {type: string, start_ns: number, ns: number, queued: boolean,
 *   function: string}} Segment
 * @typedef {{type: string, request_ns: number, queued_ns: number, via: string[], source?: Source,
 *   branches: Branch[], median_each_ns?: number, peer_pid?: number,
 *   blocker?: {comm: string, pid: number, label: string, idle: boolean}}} OfRequests
 * @typedef {Finding & OfRequests} Cause
 * @typedef {{count: number, ns: number, findings: Cause[]}} RequestGroup
 * @typedef {RequestGroup & {label: string, comm: string, tid: number, start_ns: number,
 *   clipped: boolean, waterfall: Segment[]}} SlowRequest
 * @typedef {{from_ns: number, to_ns: number, count: number}} Bucket
 * @typedef {{source: string, spec: string, count: number, mean_ns: number, queued_ns: number,
 *   p50_ns: number, p90_ns: number, p99_ns: number, p999_ns: number, max_ns: number,
 *   histogram: Bucket[], not_counted: Record<string, {count: number}>, causes: Cause[],
 *   labels: {label: string, count: number, p50_ns: number, p99_ns: number, ns: number}[],
 *   median: RequestGroup, tail: RequestGroup, slowest: SlowRequest[]}} Requests
 * @typedef {Contained & {pid: number, comm: string, listen: string, internal: boolean,
 *   requests: Requests}} Service
 * @typedef {{target: string, hostname: string, start_unix_ns: number, complete: boolean,
 *   healthy: boolean,
 *   window_ns: number, since_ns: number, until_ns: number, findings: Finding[], presets: string[],
 *   notes: string[], filters: {filter: string, hidden_ns: number}[],
 *   lost: {events: number, causes: {cause: string, cure: string, events: number, ns: number}[]},
 *   raised: {pid: number, comm: string, threshold_ns: number, cpu_period_ns: number}[],
 *   requests?: Requests, services?: Service[]}} Report
 */

export const GROUP = { idle: 1, plainIdle: 2, outside: 4, task: 8, trimmed: 16, request: 32 };
export const STATES = ["running", "runnable", "throttled", "blocked"];
export const RUNNING = 0;
export const BLOCKED = 3;
export const TARGET_THREAD = 0;
export const FRAME_KINDS = ["native", "kernel", "JIT", "interpreted", "marker"];
export const KERNEL_FRAME = 1;
export const MARKER_FRAME = 4;

/** @param {Table} spans */
function absoluteSpans({ newGroup, gapUs, lengthUs, ns, events }) {
  const group = new Int32Array(ns.length);
  const start = new Float64Array(ns.length);
  const end = new Float64Array(ns.length);
  for (let span = 0, current = 0, startUs = 0; span < ns.length; span++) {
    current += newGroup[span];
    startUs = (newGroup[span] ? 0 : startUs) + gapUs[span];
    group[span] = current;
    start[span] = startUs * 1000;
    end[span] = (startUs + lengthUs[span]) * 1000;
  }
  return { group, start, end, ns, events };
}

/** @param {Table} stacks */
function stackDepths({ parentDistance }) {
  const depths = new Uint16Array(parentDistance.length);
  for (let stack = 1; stack < depths.length; stack++) {
    depths[stack] = depths[stack - parentDistance[stack]] + 1;
  }
  return depths;
}

export class Model {
  /** @param {{head: any, tables: Record<string, Table>}} data */
  constructor({ head, tables }) {
    /** @type {Report} */
    this.report = head.report;
    /** @type {string[]} */
    this.text = head.text;
    /** The kinds of wait by number, and last "idle", which the pictures treat as one more.
     * @type {string[]} */
    this.kinds = [...head.kinds, "idle"];
    this.idleKind = this.kinds.length - 1;
    /** @type {{version: string, kernel: string, machine: string, cpu_period_ns: number,
     *   cpu_count: number}} */
    this.recording = head.recording;
    /** Whether the report was made with --idle. @type {boolean} */
    this.showIdle = head.show_idle;
    /** What the program's runtime calls its tasks. @type {{noun: string, plural: string}} */
    this.taskWords = head.task_words;
    const { since_ns: since, until_ns: until } = this.report;
    /** @type {[number, number]} */
    this.window = [since, Math.max(until, since + 1)];
    /** @type {number} */
    this.findingCount = head.finding_count;
    /** A group's events this close together may be one span. @type {number} */
    this.stepNs = head.step_ns;

    this.tables = tables;
    this.threads = tables.threads;
    this.frames = tables.frames;
    this.groups = tables.groups;
    this.groupCount = tables.groups.thread.length;
    this.spans = absoluteSpans(tables.spans);
    /** Each group's time in the whole report. */
    this.groupNs = new Float64Array(this.groupCount);
    this.spans.group.forEach((group, span) => (this.groupNs[group] += this.spans.ns[span]));
    this.firstRequestGroup = this.groupCount - tables.requestTimes.ns.length;
    this.groupNs.set(tables.requestTimes.ns, this.firstRequestGroup);
    this.stackDepths = stackDepths(tables.stacks);
    this.hasTasks = tables.groups.flags.some((flags) => flags & GROUP.task);
    this.hasOutsiders = tables.groups.flags.some((flags) => flags & GROUP.outside);
    this.targets = indexes(this.threads.tid.length).filter(
      (thread) => this.threads.role[thread] === TARGET_THREAD,
    );
  }

  /** @param {number} thread */
  threadName(thread) {
    return this.text[this.threads.name[thread]] || "[unnamed]";
  }

  /** @param {number} frame */
  frameName(frame) {
    return this.text[this.frames.name[frame]];
  }

  /** Root first. @param {number} leaf */
  stackNames(leaf) {
    const { parentDistance, frame } = this.tables.stacks;
    const names = [];
    for (let stack = leaf; stack; stack -= parentDistance[stack]) {
      names.push(this.frameName(frame[stack]));
    }
    return names.reverse();
  }

  /** Inlined functions innermost first, then the frame's own position. @param {number} frame */
  sourceLines(frame) {
    const { lines } = this.tables;
    const found = [];
    for (let row = lines.frame.indexOf(frame); lines.frame[row] === frame; row++) {
      const [name, file] = [this.text[lines.name[row]], this.text[lines.file[row]]];
      found.push({ name, file, line: lines.line[row] });
    }
    return found;
  }
}
