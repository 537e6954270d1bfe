/* Says which wait of the timeline is under the pointer, or was reached by the keyboard. */
import { pointerAt } from "../canvas.js";
import { html } from "../dom.js";
import { counted, formatTime, shorten } from "../format.js";
import { kindBadge } from "../kinds.js";
import { GROUP, RUNNING } from "../model.js";
import { clamp } from "../numbers.js";
import { placeBrush } from "./brush.js";
import { AXIS_HEIGHT, LANE_HEIGHT, drawnEnd } from "./paint.js";
import { hideTooltip, showTooltip } from "../tooltip.js";

/** @import { Store } from "../store.js" */

/** How far each key moves, in lanes and in spans. @type {Record<string, [number, number]>} */
const READING_KEYS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], p: [0, -1], n: [0, 1] };

/** The spans that the thread's lane shows between two moments.
 * @param {Store} store @param {number} thread @param {number} from @param {number} to */
function spansWithin({ model: { spans, groups }, selection }, thread, from, to) {
  const found = [];
  for (let span = 0; span < spans.ns.length; span++) {
    if (spans.start[span] > to || drawnEnd(spans, span) < from) continue;
    const group = spans.group[span];
    if (groups.thread[group] !== thread || groups.flags[group] & GROUP.task) continue;
    if (selection.kept[group]) found.push(span);
  }
  return found;
}

/** @param {Store} store @param {number} span */
function describeSpan({ model, selection }, span) {
  const { spans, groups, threads } = model;
  const group = spans.group[span];
  const thread = groups.thread[group];
  const calls = model.stackNames(groups.user[group] || groups.kernel[group]).slice(-4);
  const running = groups.state[group] === RUNNING;
  const amount =
    running || spans.events[span] > 1
      ? `${formatTime(spans.ns[span])} in ${counted(spans.events[span], "sample")}`
      : formatTime(spans.end[span] - spans.start[span]);
  const resource = shorten(model.text[groups.resource[group]], 200);
  const waker = model.frameName(groups.wakerRoot[group]);
  return [
    html("strong", {}, `${model.threadName(thread)}, tid ${threads.tid[thread]}`),
    html("span", {}, kindBadge(model.kinds[selection.kinds[group]]), ` ${amount} ${resource}`),
    html("code", {}, calls.map((name) => shorten(name, 80)).join(" \u203a ")),
    waker && html("span", "muted", `Waker: ${waker}`),
  ];
}

export class LaneReader {
  /** @param {Store} store @param {HTMLCanvasElement} canvas @param {() => number[]} threads by lane */
  constructor(store, canvas, threads) {
    this.store = store;
    this.canvas = canvas;
    this.threads = threads;
    this.cursor = html("div", { class: "cursor", hidden: "" });
    /** Where the keyboard is: its lane, and its span or else -1. */
    this.lane = 0;
    this.span = -1;
    canvas.addEventListener("keydown", (event) => this.#press(event));
    canvas.addEventListener("blur", () => this.#leave());
    store.watch(["selection"], () => this.#leave());
  }

  #extent() {
    return this.store.state.range ?? this.store.model.window;
  }

  #leave() {
    if (!this.cursor.hidden) hideTooltip();
    this.cursor.hidden = true;
    this.span = -1;
  }

  /** @param {MouseEvent} event @param {number} ns */
  point(event, ns) {
    const lane = Math.floor((pointerAt(this.canvas, event).y - AXIS_HEIGHT) / LANE_HEIGHT);
    const [from, to] = this.#extent();
    const slackNs = (to - from) / this.canvas.clientWidth / 2;
    const { spans } = this.store.model;
    const near = spansWithin(this.store, this.threads()[lane], ns - slackNs, ns + slackNs);
    if (!near.length) return hideTooltip();
    const heaviest = near.reduce((a, b) => (spans.ns[b] > spans.ns[a] ? b : a));
    showTooltip(event.clientX, event.clientY, describeSpan(this.store, heaviest));
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    const move = READING_KEYS[event.key];
    if (!move || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    const { spans } = this.store.model;
    const [from, to] = this.#extent();
    const [lanes, steps] = this.cursor.hidden ? [0, 0] : move;
    const nowNs = spans.start[this.span] ?? from;
    this.lane = clamp(this.lane + lanes, 0, this.threads().length - 1);
    const all = spansWithin(this.store, this.threads()[this.lane], from, to);
    all.sort((a, b) => spans.start[a] - spans.start[b]);
    const at = steps ? all.indexOf(this.span) : all.findIndex((s) => drawnEnd(spans, s) > nowNs);
    this.span = all[clamp((at < 0 ? all.length : at) + steps, 0, all.length - 1)] ?? -1;

    const found = this.span >= 0;
    const start = found ? Math.max(from, spans.start[this.span]) : from;
    const end = found ? Math.min(to, drawnEnd(spans, this.span)) : to;
    placeBrush(this.cursor, [from, to], [start, end]);
    this.cursor.style.top = `${AXIS_HEIGHT + this.lane * LANE_HEIGHT - 2}px`;
    this.cursor.scrollIntoView({ block: "nearest" });
    const { left, bottom } = this.cursor.getBoundingClientRect();
    showTooltip(left, bottom, found ? describeSpan(this.store, this.span) : ["Nothing here"]);
  }
}
