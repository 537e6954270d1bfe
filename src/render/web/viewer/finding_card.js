/* One finding of the JSON report: where it waited, the chain to its root cause, and the advice. */
import { button, html } from "./dom.js";
import {
  containerWords,
  counted,
  formatCount,
  formatShare,
  formatTime,
  shorten,
} from "./format.js";
import { goToFrame } from "./frame_finder.js";
import { kindBadge } from "./kinds.js";
import { KERNEL_FRAME } from "./model.js";

/** @import { Child } from "./dom.js" */
/** @import { Contained } from "./model.js" */
/** @import { Branch, Finding, Model, Source } from "./model.js" */
/** @import { Store } from "./store.js" */

const CALLERS_SHOWN = 4;
const FEW_WAITS = 8;
const LEAST_BRANCH = 0.05;

/** @type {Set<string> | undefined} */
let kernelNames;
/** @type {Set<string> | undefined} */
let drawnNames;

/** The stack less its kernel frames, unless it has no others.
 * @param {Model} model @param {string[]} stack */
function userFrames({ frames, text }, stack) {
  kernelNames ??= new Set(
    Array.from(
      frames.name.filter((_, frame) => frames.kind[frame] === KERNEL_FRAME),
      (n) => text[n],
    ),
  );
  let end = stack.length;
  while (end && kernelNames.has(stack[end - 1])) end--;
  return end ? stack.slice(0, end) : stack;
}

/** The program's own function with its callers, and the call that it made.
 * @param {Model} model @param {string[]} stack @param {string} own */
function tellingFrames(model, stack, own) {
  const frames = userFrames(model, stack);
  const at = frames.lastIndexOf(own);
  return frames.slice(0, at < 0 ? undefined : at + 2).slice(-CALLERS_SHOWN);
}

/** @param {Model} model */
function namesInStacks({ frames, text, tables }) {
  const { frame } = tables.stacks;
  const used = new Uint8Array(text.length);
  for (let stack = 0; stack < frame.length; stack++) used[frames.name[frame[stack]]] = 1;
  return new Set(text.filter((_, name) => used[name]));
}

/** A stack in brief. Each frame that a graph has is a link to it.
 * @param {Store} store @param {{stack: string[], tid?: number, function?: string}} place */
export function stackTrail(store, place) {
  const { stack, function: own = "" } = place;
  drawnNames ??= namesInStacks(store.model);
  /** @param {string} name */
  const link = (name) => {
    const classes = name === own ? "frame own" : "frame";
    if (!drawnNames?.has(name)) return html("span", classes, shorten(name, 90));
    const go = () => goToFrame(store, name, place);
    return button({ class: classes, title: "Find in the graphs" }, go, shorten(name, 90));
  };
  const shown = tellingFrames(store.model, stack, own);
  const trail = html("div", "trail", ...shown.map(link));
  const expand = () => {
    trail.replaceChildren(...stack.map(link));
    trail.querySelector("button")?.focus({ preventScroll: true });
  };
  const label = `Show all ${stack.length} frames`;
  if (shown.length < stack.length) {
    const rest = button({ class: "frame", title: label, "aria-label": label }, expand, "\u2026");
    if (shown[0] === stack[0]) trail.append(rest);
    else trail.prepend(rest);
  }
  return trail;
}

/** How the next thread of a chain stands to this wait. @param {{kind: string, operation?: string}} wait */
function relationTo({ kind, operation }) {
  if (kind === "runqueue") return "the CPU went to";
  return kind === "lock" || (kind === "deadlock" && operation !== "join")
    ? "held by"
    : "held up by";
}

/** @param {{comm: string, tid: number, pid: number, threads: number} & Contained} place */
function threadWords(place) {
  const { comm, tid, pid, threads } = place;
  const id = tid === pid ? `pid ${pid}` : `tid ${tid}`;
  const others = threads > 1 ? ` and ${threads - 1} more` : "";
  const about = `${id}${containerWords(place)}${others}`;
  return [html("strong", {}, comm), tid > 0 && html("span", "muted", about)];
}

/** @param {string | undefined} reason */
function doubtNote(reason) {
  return reason && html("p", "doubt", `The evidence is thin: ${reason}.`);
}

/** @param {Store} store @param {Finding} finding */
function chainList(store, finding) {
  const { chain, kind, chain_gap: gap, ended_by: endedBy } = finding;
  const conclusive = !gap && kind !== "deadlock" && kind !== "runqueue";
  const links = chain.filter(({ tid }) => tid);
  const steps = links.map((link, index) => {
    const root = conclusive && !link.doubt && link === chain[chain.length - 1];
    const line = html(
      "div",
      "step",
      html("span", "muted", relationTo(links[index - 1] ?? finding)),
      ...(finding.tasks
        ? [html("strong", {}, `a ${store.model.taskWords.noun}`)]
        : threadWords(link)),
      link.kind !== "other" && kindBadge(link.kind),
      link.resource && html("span", {}, link.resource),
      link.share < 0.9 &&
        !link.doubt &&
        html("span", "muted", `${formatShare(link.share, 1)} of the wait`),
      root && html("span", "verdict", "root cause"),
    );
    return html("li", {}, line, stackTrail(store, link), doubtNote(link.doubt));
  });
  if (kind === "deadlock") {
    const back = html("span", "muted", relationTo(links[links.length - 1] ?? finding));
    const verdict = html("span", "verdict", "closes the cycle");
    steps.push(html("li", "step", back, ...threadWords({ ...finding, threads: 1 }), verdict));
  }
  if (endedBy) steps.push(html("li", "step", html("span", "muted", "ended by"), endedBy));
  return steps.length > 0 && html("ol", "chain", ...steps);
}

/** @param {Model} model @param {Finding} finding */
function findingFigures({ taskWords }, finding) {
  const { comm, threads, tasks, count, p50_ns, p99_ns, max_ns, kind, clipped } = finding;
  // Samples of tasks can neither count short waits nor time them.
  if (tasks)
    return `${formatCount(tasks)} ${tasks > 1 ? taskWords.plural : taskWords.noun} of ${comm}`;
  if (!count) return comm;
  const who = threads > 1 ? `${comm} and ${counted(threads - 1, "more thread")}` : comm;
  if (kind === "cpu") return `${who} \u00b7 ${counted(count, "sample")}`;
  const [p50, p99, max] = [p50_ns, p99_ns, max_ns].map(formatTime);
  const times = count > 1 ? [`p50 ${p50}`, `p99 ${p99}`, `max ${max}`] : [max];
  // Among many waits some are always under way, and that changes no figure.
  const cut = clipped && count <= FEW_WAITS ? ["clipped by the recording"] : [];
  return [who, counted(count, "wait"), ...times, ...cut].join(" \u00b7 ");
}

/** "billing.py:41". @param {{source?: Source}} place */
export function lineOf({ source }) {
  return source ? `${source.file.split("/").pop()}:${source.line}` : "";
}

/** Everything that lay behind a finding, where a chain has only the heaviest path.
 * @param {Store} store @param {Finding} finding @param {Branch[]} branches */
function branchList(store, finding, branches) {
  const wholeNs = finding.request_ns || finding.ns;
  /** @type {{list: HTMLElement, wait: {kind: string, operation?: string}}[]} */
  const levels = [{ list: html("ol", "chain"), wait: finding }];
  for (const branch of branches) {
    const level = levels[branch.depth];
    if (!level) continue;
    levels.length = branch.depth + 1;
    const ns = branch.request_ns ?? branch.ns;
    if (ns < wholeNs * LEAST_BRANCH) continue;
    const line = html(
      "div",
      "step",
      html("span", "muted", `${formatTime(ns)} ${relationTo(level.wait)}`),
      ...threadWords(branch),
      branch.kind !== "other" && kindBadge(branch.kind),
      html("span", {}, branch.resource),
      html("code", {}, lineOf(branch)),
    );
    const list = html("ol", "chain");
    level.list.append(
      html("li", {}, line, stackTrail(store, branch), doubtNote(branch.doubt), list),
    );
    levels.push({ list, wait: branch });
  }
  return levels[0].list;
}

/** What it costs whoever waits, and what they would gain without it. @param {Finding} finding */
function findingCost({ critical_ns: criticalNs, predicted }) {
  const sentences = [
    criticalNs && `${formatTime(criticalNs)} of it is on the critical path.`,
    predicted?.mean_ns &&
      `Without it, a request would take about ${formatTime(predicted.mean_ns)}.`,
    predicted?.elapsed_ns &&
      `Without it, the run would take about ${formatTime(predicted.elapsed_ns)}.`,
  ].filter(Boolean);
  return sentences.length > 0 && html("p", "cost", sentences.join(" "));
}

/** @param {Finding} finding */
function findingSubject(finding) {
  const { kind, resource, resources, function: own, cause_of: causeOf } = finding;
  const more = kind === "deadlock" || kind === "condition" ? 0 : resources - 1;
  const remarks = [
    resource && more > 0 && `and ${more} more`,
    resource && own && `in ${shorten(own, 90)}`,
    finding.idle && `\u00b7 idle: ${finding.idle_reason}`,
    finding.maybe_idle && "\u00b7 may be idle",
    causeOf !== undefined && `\u00b7 a cause of ${causeOf + 1}`,
  ];
  const remark = html("span", "muted", remarks.filter(Boolean).join(" "));
  return html("span", "subject", html("strong", {}, resource || shorten(own, 200)), " ", remark);
}

/**
 * @param {Store} store @param {Finding} finding
 * @param {{rank: number, amount: Child, action?: Child, subject?: Child, notes?: Child[]}} extras
 */
export function findingCard(store, finding, { rank, amount, action, subject, notes = [] }) {
  const heading = [
    html("span", "rank", `${rank}`),
    kindBadge(finding.kind),
    subject ?? findingSubject(finding),
    amount,
  ];
  const others = finding.other_callers.map((caller) => {
    const trail = stackTrail(store, caller);
    return html(
      "div",
      "step",
      html("span", "muted", `${formatShare(caller.ns, finding.ns)} in`),
      trail,
    );
  });
  const { branches = [] } = finding;
  const forks = branches.some(({ depth }, index) => depth !== index);
  const advised = finding.advice && !finding.idle;
  const body = html(
    "div",
    "body",
    ...notes,
    stackTrail(store, finding),
    ...(finding.kind === "deadlock" ? [] : others),
    forks ? branchList(store, finding, branches) : chainList(store, finding),
    doubtNote(finding.chain_gap),
    findingCost(finding),
    advised && html("p", "advice", html("strong", {}, "Next: "), `${finding.advice}.`),
    html("div", "foot", html("span", "muted", findingFigures(store.model, finding)), action),
  );
  return html("details", `finding ${finding.severity}`, html("summary", {}, ...heading), body);
}
