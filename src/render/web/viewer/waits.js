/* The who-waits-for-whom diagram. */
import { html, panel, refill, svg } from "./dom.js";
import { counted, formatShare, formatTime, shorten } from "./format.js";
import { colourName } from "./kinds.js";
import { literalPattern } from "./matching.js";
import { TARGET_THREAD } from "./model.js";
import { explain } from "./tooltip.js";
import { edgeResources, findWaits, partyLevels } from "./waits_graph.js";
import { layOutWaits } from "./waits_layout.js";

/** @import { Model } from "./model.js" */
/** @import { Store } from "./store.js" */
/** @import { Party } from "./waits_graph.js" */
/** @import { Route, Slot } from "./waits_layout.js" */

const PARTY_WIDTH = 128;
const PARTY_HEIGHT = 40;
const LABEL_WIDTH = 170;
const BEND_WIDTH = 36;
const SLOT_HEIGHT = 52;
const ARROW_LENGTH = 10;

/** Chinese, Japanese and Korean characters take twice the room.
 * @param {string} text @param {number} letters */
function fitLetters(text, letters) {
  return shorten(text, /[\u2e80-\uffff]/.test(text) ? Math.floor(letters / 2) : letters);
}

/** @param {Slot} slot */
function slotBounds({ column, row }) {
  const pair = Math.floor(column / 2) * (PARTY_WIDTH + LABEL_WIDTH + 2 * BEND_WIDTH);
  const left = 2 + pair + (column % 2) * (PARTY_WIDTH + BEND_WIDTH);
  return {
    left,
    right: left + (column % 2 ? LABEL_WIDTH : PARTY_WIDTH),
    y: (row + 0.5) * SLOT_HEIGHT,
  };
}

/** The line and the arrowhead. Edges that run backward keep lower, clear of those that run on.
 * @param {Route} route */
function routePaths({ slots, backward }) {
  const bounds = slots.map(slotBounds);
  const [start, end] = [bounds[0], bounds[bounds.length - 1]];
  if (backward) {
    start.right += ARROW_LENGTH;
    start.y += 12;
    end.y += 12;
  } else {
    end.left -= ARROW_LENGTH;
  }
  const line = bounds.slice(1).map((slot, index) => {
    const { right, y } = bounds[index];
    const middle = (right + slot.left) / 2;
    return `L${right},${y} C${middle},${y} ${middle},${slot.y} ${slot.left},${slot.y}`;
  });
  const [x, y, tip] = backward
    ? [start.right, start.y, -ARROW_LENGTH]
    : [end.left, end.y, ARROW_LENGTH];
  return [`M${start.right},${start.y} ${line.join(" ")}`, `M${x},${y - 7} l${tip},7 l${-tip},7 z`];
}

/** @param {Model} model @param {Route} route @param {number} heaviestNs */
function drawRoute(model, route, heaviestNs) {
  const { edge } = route;
  const kind = model.kinds[edge.kind];
  const resources = edgeResources(model, edge);
  const more = resources.length > 1 ? ` +${resources.length - 1}` : "";
  const [line, head] = routePaths(route);
  const { left, y } = slotBounds(route.slots[1]);
  const x = left + LABEL_WIDTH / 2;
  const title = `${edge.from.name} waited ${formatTime(edge.ns)} for ${edge.to.name}: ${kind}`;
  const thickness = edge.onward ? 2 : 1.5 + 6.5 * Math.sqrt(edge.ns / heaviestNs);
  const arrow = svg(
    "g",
    {
      class: `edge is-${colourName(kind)}${edge.onward ? " onward" : ""}`,
      role: "img",
      tabindex: 0,
    },
    svg("path", { class: "line", d: line, "stroke-width": thickness }),
    svg("path", { class: "head", d: head }),
    svg("text", { x, y: y - 9 }, `${kind} ${formatTime(edge.ns)}`),
    svg("text", { class: "muted", x, y: y + 17 }, fitLetters(resources[0] ?? "", 28) + more),
  );
  explain(arrow, [title, ...resources.slice(0, 5)]);
  return arrow;
}

/** @param {Store} store @param {Party} party @param {Slot} slot */
function drawParty(store, { name, threads }, slot) {
  const { tid, pid, role } = store.model.threads;
  const { left, y } = slotBounds(slot);
  const x = left + PARTY_WIDTH / 2;
  const ids = threads.length > 1 ? counted(threads.length, "thread") : `tid ${tid[threads[0]]}`;
  const pids = [...new Set(threads.map((thread) => pid[thread]))];
  const where = pids.length > 1 ? `in ${pids.length} processes` : `pid ${pids[0]}`;
  const real = threads.length > 0;
  const target = threads.some((thread) => role[thread] === TARGET_THREAD);
  const box = { x: left, y: y - PARTY_HEIGHT / 2, width: PARTY_WIDTH, height: PARTY_HEIGHT };
  const shape = svg(
    "g",
    target
      ? { class: "party target", tabindex: 0, role: "button", "data-key": threads[0] }
      : { class: "party" },
    svg("title", {}, real ? `${name}, ${where}${target ? "" : ", not a target"}` : name),
    svg("rect", { ...box, rx: real ? 6 : PARTY_HEIGHT / 2 }),
    svg("text", { class: "name", x, y: y + (real ? -2 : 4) }, fitLetters(name, 17)),
    real && svg("text", { class: "muted", x, y: y + 13 }, ids),
  );
  if (!target) return shape;

  const byName = `/^${literalPattern(name).replace(/\\\*$/, "\\d+")}$/`;
  const thread = threads.length > 1 ? byName : `tid ${tid[threads[0]]}`;
  const toggle = () => store.set({ thread: store.state.thread === thread ? "" : thread });
  shape.addEventListener("click", toggle);
  shape.addEventListener("keydown", (event) => {
    if (!(event instanceof KeyboardEvent) || !["Enter", " "].includes(event.key)) return;
    event.preventDefault();
    toggle();
  });
  return shape;
}

/** @param {Store} store @param {Party[][]} levels */
function waitsDiagram(store, levels) {
  const { edges, drawnNs, totalNs } = findWaits(store, levels);
  if (!edges.length) return [html("p", "empty", "No waits in this selection.")];
  const { places, routes, columns, rows } = layOutWaits(edges);
  const width = slotBounds({ column: columns - 1, row: 0, before: [] }).right + 2;
  const picture = svg(
    "svg",
    { viewBox: `0 0 ${width} ${rows * SLOT_HEIGHT}`, width },
    ...routes.map((route) => drawRoute(store.model, route, edges[0].ns)).reverse(),
    ...[...places].map(([party, slot]) => drawParty(store, party, slot)),
  );
  picture.style.minWidth = `${0.75 * width}px`;
  const dashes = edges.some(({ onward }) => onward)
    ? " A dashed arrow is that thread's own heaviest wait in the range, outside the selection."
    : "";
  const note = `These are ${formatShare(drawnNs, totalNs)} of the waiting.${dashes}`;
  return [html("div", "scroller", picture), html("p", "caption", note)];
}

/** @param {Store} store */
export function waitsSection(store) {
  const levels = partyLevels(store.model);
  const content = html("div");
  const caption =
    "An arrow leads from a waiter to what held its lock, ended its wait, or had its CPU.";
  const section = panel("waits", "Who waits for whom", caption, content);
  store.watchInSight(section, ["selection"], () => refill(content, ...waitsDiagram(store, levels)));
  return section;
}
