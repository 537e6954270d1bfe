/* What the tooltip says of a flame graph's frame. */
import { html } from "../dom.js";
import { counted, formatShare, formatTime, shorten } from "../format.js";
import { partsOf, swatch } from "../kinds.js";
import { FRAME_KINDS, MARKER_FRAME } from "../model.js";
import { addTo, largestFirst, sum } from "../numbers.js";

/** @import { FlameNode, FlameTree } from "./tree.js" */

const PLACES_SHOWN = 3;
const KINDS_SHOWN = 4;

/** Where in the function the time was, heaviest first, each with the calls inlined there.
 * @param {FlameTree} tree @param {FlameNode} node */
function sourcePlaces(tree, node) {
  /** @type {Map<number, number>} */
  const byFrame = new Map();
  for (const group of node.groups) {
    addTo(byFrame, tree.frameAt(group, node.depth - 1), tree.selection.weights[group]);
  }
  /** @type {Map<string, number>} */
  const byPlace = new Map();
  for (const [frame, ns] of byFrame) {
    const lines = tree.model
      .sourceLines(frame)
      .reverse()
      .map(({ name, file, line }, index) => {
        const position = line ? `${file}:${line}` : file;
        return index ? `  inlined ${shorten(name, 80)}, ${position}` : position;
      });
    if (lines.length) addTo(byPlace, lines.join("\n"), ns);
  }

  const places = largestFirst(byPlace);
  const more = places.length - PLACES_SHOWN;
  return [
    ...places
      .slice(0, PLACES_SHOWN)
      .map(([place, ns]) =>
        html(
          "div",
          "place",
          html("span", "muted", formatShare(ns, node.ns)),
          html("code", {}, place),
        ),
      ),
    more > 0 && html("span", "muted", `and ${counted(more, "more line")}`),
  ];
}

/** @param {FlameTree} tree @param {FlameNode} node */
export function describeFrame(tree, node) {
  const { frames, text, kinds } = tree.model;
  const isCode = frames.kind[node.frame] !== MARKER_FRAME;
  const origin = [text[frames.module[node.frame]], FRAME_KINDS[frames.kind[node.frame]]];
  const selfNs = node.ns - sum(tree.childrenOf(node).map(({ ns }) => ns));
  const self = selfNs >= 1 && !tree.inverted ? `, ${formatTime(selfNs)} in itself` : "";
  const parts = partsOf(tree.kindsOf(node), kinds).sort((a, b) => b.ns - a.ns);
  const shares = parts
    .slice(0, KINDS_SHOWN)
    .map(({ name, ns }) => html("span", {}, swatch(name), `${name} ${formatShare(ns, node.ns)}`));
  return [
    html("code", "name", shorten(tree.nameOf(node), 600)),
    isCode && html("span", "muted", origin.filter(Boolean).join(", ")),
    `${formatTime(node.ns)}, ${formatShare(node.ns, tree.root.ns)} of this graph${self}`,
    html("span", "legend", ...shares),
    ...(isCode ? sourcePlaces(tree, node) : []),
  ];
}
