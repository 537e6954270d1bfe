/* Paints time from left to right: each column of a lane is a stack of the kinds of wait in it. */
import { beginPainting, kindColours, themeColour } from "../canvas.js";
import { formatMoment } from "../format.js";

/** @import { Store } from "../store.js" */

export const AXIS_HEIGHT = 18;
export const LANE_HEIGHT = 18;

/**
 * @typedef {object} Lanes
 * @property {number} count
 * @property {number} height of each
 * @property {[number, number]} range
 * @property {(group: number) => number} laneOf negative to leave the group out
 * @property {boolean} scaled to the highest column, not to the time of one thread
 */

/** A sample stands for more time than it lasted: it is drawn as long as that.
 * @param {Store["model"]["spans"]} spans @param {number} span */
export function drawnEnd({ start, end, ns }, span) {
  return Math.max(end[span], start[span] + ns[span]);
}

/** By lane, column and kind: how many threads were so occupied, on average.
 * @param {Store} store @param {Lanes} lanes @param {number} columns */
function occupancy({ model, selection }, { count, range: [from, to], laneOf }, columns) {
  const { spans } = model;
  const kinds = model.kinds.length;
  const cells = new Float32Array(count * columns * kinds);
  const scale = columns / (to - from);
  for (let span = 0; span < spans.ns.length; span++) {
    const lane = laneOf(spans.group[span]);
    if (lane < 0) continue;
    const left = (spans.start[span] - from) * scale;
    const right = (drawnEnd(spans, span) - from) * scale;
    const density = (spans.ns[span] * scale) / (right - left);
    const base = lane * columns * kinds + selection.kinds[spans.group[span]];
    const end = Math.min(right, columns);
    for (let column = Math.max(0, Math.floor(left)); column < end; column++) {
      const covered = Math.min(right, column + 1) - Math.max(left, column);
      cells[base + column * kinds] += density * covered;
    }
  }
  return cells;
}

/** @param {CanvasRenderingContext2D} pen @param {[number, number]} range @param {number} width */
function paintAxis(pen, [from, to], width) {
  const least = ((to - from) * 90) / width;
  const decade = 10 ** Math.floor(Math.log10(least));
  const step = decade * ([1, 2, 5].find((factor) => decade * factor >= least) ?? 10);
  pen.fillStyle = themeColour("muted");
  pen.font = pen.font.replace("12px", "11px");
  for (let tick = Math.ceil(from / step); tick * step < to; tick++) {
    const x = Math.round(((tick * step - from) / (to - from)) * width);
    const label = formatMoment(tick * step, step);
    pen.fillRect(x, 3, 1, AXIS_HEIGHT - 5);
    if (x + 4 + pen.measureText(label).width < width) pen.fillText(label, x + 4, 9);
  }
}

/** Returns the number of threads that a lane's full height stands for.
 * @param {HTMLCanvasElement} canvas @param {Store} store @param {Lanes} lanes */
export function paintLanes(canvas, store, lanes) {
  const { pen, width } = beginPainting(canvas, AXIS_HEIGHT + lanes.count * lanes.height);
  if (!width) return 0;
  const colours = kindColours(store.model.kinds);
  const cells = occupancy(store, lanes, width);
  const totals = new Float32Array(lanes.count * width);
  for (let at = 0, cell = 0; at < totals.length; at++) {
    for (let kind = 0; kind < colours.length; kind++) totals[at] += cells[cell++];
  }
  const full = lanes.scaled ? totals.reduce((a, b) => Math.max(a, b), 0) : 1;
  const room = lanes.height - 3;

  paintAxis(pen, lanes.range, width);
  pen.fillStyle = themeColour("page");
  for (let lane = 0; lane < lanes.count; lane++) {
    pen.fillRect(0, AXIS_HEIGHT + lane * lanes.height, width, room);
  }
  const floors = new Float32Array(totals.length);
  colours.forEach(({ fill }, kind) => {
    pen.fillStyle = fill;
    for (let at = 0; at < totals.length; at++) {
      const cell = cells[at * colours.length + kind];
      if (!cell) continue;
      const height = (room * cell) / Math.max(full, totals[at]);
      floors[at] += height;
      const top = AXIS_HEIGHT + Math.floor(at / width) * lanes.height + room - floors[at];
      pen.fillRect(at % width, top, 1, height);
    }
  });
  return full;
}
