/* Lays out a flame graph, root at the top, and paints it. */
import { beginPainting, kindColours, themeColour } from "../canvas.js";
import { shorten } from "../format.js";
import { KERNEL_FRAME } from "../model.js";

/** @import { FlameNode, FlameTree } from "./tree.js" */
/** @import { Matches } from "../matching.js" */

export const FLAME_ROW = 20;
const NARROWEST_BOX = 1.5;
const ANCESTORS_SHOWN = 4;
/** A frame takes a kind's colour if this much of its time is of that kind. */
const DOMINANT_SHARE = 0.9;

/** @typedef {{node: FlameNode, row: number, x: number, width: number, ancestor: boolean}} Box */

/** `cut` says that there are more rows than `maxRows`.
 * @param {FlameTree} tree @param {FlameNode} zoomed @param {number} width @param {number} maxRows */
export function layOutFlame(tree, zoomed, width, maxRows) {
  const spine = [tree.root, ...zoomed.path().slice(-ANCESTORS_SHOWN)];
  /** @type {Box[][]} */
  const rows = spine.map((node, row) => [{ node, row, x: 0, width, ancestor: node !== zoomed }]);
  const scale = width / zoomed.ns;
  let cut = false;
  /** Depth first, which finds a node's stacks still in the CPU's cache. @param {Box} parent */
  const place = ({ node, row, x }) => {
    for (const child of tree.childrenOf(node)) {
      const box = { node: child, row: row + 1, x, width: child.ns * scale, ancestor: false };
      if (box.width < NARROWEST_BOX) break;
      cut ||= box.row === maxRows;
      if (box.row === maxRows) break;
      (rows[box.row] ??= []).push(box);
      place(box);
      x += box.width;
    }
  };
  place(rows[rows.length - 1][0]);
  return { boxes: rows.flat(), cut };
}

/** @param {CanvasRenderingContext2D} pen @param {string} text @param {number} room */
function fitLabel(pen, text, room) {
  let length = Math.min(text.length, Math.ceil(room / 3));
  let label = shorten(text, length);
  for (let width; (width = pen.measureText(label).width) > room;) {
    length = Math.min(length - 1, Math.floor((length * room) / width));
    if (length < 3) return "";
    label = shorten(text, length);
  }
  return label;
}

/** Kernel frames are paler. A frame of mixed kinds is plain, with their shares along its foot.
 * @param {HTMLCanvasElement} canvas @param {FlameTree} tree @param {Box[]} boxes
 * @param {Matches | null} matches */
export function paintFlame(canvas, tree, boxes, matches) {
  const { pen } = beginPainting(canvas, (boxes[boxes.length - 1].row + 1) * FLAME_ROW);
  const colours = kindColours(tree.model.kinds);
  const plain = { fill: themeColour("frame"), ink: themeColour("text") };
  const found = { fill: plain.ink, ink: themeColour("panel") };
  const height = FLAME_ROW - 1;

  for (const { node, row, x, width: slot, ancestor } of boxes) {
    const [y, width] = [row * FLAME_ROW, Math.max(slot - 1, 1)];
    const byKind = tree.kindsOf(node);
    const dominant = colours[byKind.findIndex((ns) => ns >= node.ns * DOMINANT_SHARE)];
    const matched = matches?.names[node.name];
    const faded = !matched && (ancestor || matches);
    const pale = faded || (!matched && tree.model.frames.kind[node.frame] === KERNEL_FRAME);
    const colour = matched ? found : (dominant ?? plain);

    pen.globalAlpha = faded ? 0.28 : pale ? 0.5 : 1;
    pen.fillStyle = colour.fill;
    pen.fillRect(x, y, width, height);
    for (let kind = 0, left = x; colour !== dominant && kind < byKind.length; kind++) {
      if (!byKind[kind]) continue;
      pen.fillStyle = colours[kind].fill;
      pen.fillRect(left, y + height - 3, (width * byKind[kind]) / node.ns, 3);
      left += (width * byKind[kind]) / node.ns;
    }
    pen.globalAlpha = 1;
    if (width < 26) continue;
    pen.fillStyle = pale ? plain.ink : colour.ink;
    const middle = y + height / 2 + (colour === dominant ? 0.5 : -0.5);
    pen.fillText(fitLabel(pen, tree.nameOf(node), width - 8), x + 4, middle);
  }
}
