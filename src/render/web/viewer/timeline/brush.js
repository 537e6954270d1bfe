/* Choosing a range of time on a canvas, by dragging or with the keyboard. */
import { pointerAt } from "../canvas.js";
import { html } from "../dom.js";
import { formatRange, formatTime } from "../format.js";
import { clamp } from "../numbers.js";
import { hideTooltip, showTooltip } from "../tooltip.js";

/** @import { Store } from "../store.js" */
/** @typedef {[number, number]} TimeRange */

const SHORTEST_RANGE_NS = 10_000;
const SHORTEST_DRAG = 4;

/** Moves the range inside the recording. The whole recording is no range.
 * @param {Store} store @param {number} from @param {number} to */
export function chooseRange(store, from, to) {
  const [first, last] = store.model.window;
  const length = Math.max(to - from, SHORTEST_RANGE_NS);
  const start = clamp(from, first, last - length);
  store.set({ range: length >= last - first ? null : [start, start + length] });
}

/** Shows `range` on a brush that lies over a picture of `extent`.
 * @param {HTMLElement} brush @param {TimeRange} extent @param {TimeRange | null} range */
export function placeBrush(brush, [first, last], range) {
  brush.hidden = !range;
  if (!range) return;
  brush.style.left = `${(100 * (range[0] - first)) / (last - first)}%`;
  brush.style.width = `${(100 * (range[1] - range[0])) / (last - first)}%`;
}

/** How far each key moves the range's start and end, in lengths of the range.
 * @type {Record<string, [number, number]>} */
const RANGE_KEYS = {
  ArrowLeft: [-0.25, -0.25],
  ArrowRight: [0.25, 0.25],
  "+": [0.25, -0.25],
  "=": [0.25, -0.25],
  "-": [-0.5, 0.5],
};

/** @param {Store} store @param {KeyboardEvent} event */
function moveRange(store, event) {
  const move = RANGE_KEYS[event.key];
  if (!move || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  const [from, to] = store.state.range ?? store.model.window;
  chooseRange(store, from + move[0] * (to - from), to + move[1] * (to - from));
}

/**
 * A canvas on which a drag chooses a range. `extent` gives the time that it shows, and `hover`
 * is called when the pointer moves over it otherwise.
 * @param {Store} store @param {string} name @param {() => TimeRange} extent
 * @param {(event: MouseEvent, ns: number) => void} [hover]
 */
export function brushableCanvas(store, name, extent, hover) {
  const label = `${name}. Plus and minus narrow and widen the range; left and right move it.`;
  const canvas = html("canvas", { tabindex: 0, role: "application", "aria-label": label });
  const brush = html("div", { class: "brush", hidden: "" });
  /** @type {PointerEvent | null} */
  let anchor = null;
  let wasDrag = false;

  /** @param {MouseEvent} event */
  const timeAt = (event) => {
    const [from, to] = extent();
    return from + clamp(pointerAt(canvas, event).x / canvas.clientWidth, 0, 1) * (to - from);
  };
  /** @param {MouseEvent} event @returns {TimeRange | null} */
  const dragged = (event) => {
    if (!anchor || Math.abs(event.clientX - anchor.clientX) < SHORTEST_DRAG) return null;
    const ends = [timeAt(anchor), timeAt(event)];
    return [Math.min(...ends), Math.max(...ends)];
  };
  const finish = () => {
    anchor = null;
    brush.hidden = true;
    hideTooltip();
  };

  canvas.addEventListener("pointerdown", (event) => {
    if (event.button) return;
    anchor = event;
    canvas.setPointerCapture(event.pointerId);
  });
  canvas.addEventListener("pointermove", (event) => {
    const range = dragged(event);
    placeBrush(brush, extent(), range);
    if (!range) return hover?.(event, timeAt(event));
    const length = formatTime(range[1] - range[0]);
    showTooltip(event.clientX, event.clientY, [`${formatRange(range)} (${length})`]);
  });
  canvas.addEventListener("pointerup", (event) => {
    const range = dragged(event);
    wasDrag = range !== null;
    finish();
    if (range) chooseRange(store, ...range);
  });
  canvas.addEventListener("click", (event) => {
    if (!wasDrag) hover?.(event, timeAt(event)); // a finger cannot hover
  });
  canvas.addEventListener("pointercancel", finish);
  canvas.addEventListener("pointerleave", hideTooltip);
  canvas.addEventListener("dblclick", () => store.set({ range: null }));
  canvas.addEventListener("keydown", (event) => moveRange(store, event));
  return { canvas, stage: html("div", "stage", canvas, brush) };
}
