/*
 * Places a small directed graph in columns. Parties take the even columns. An edge has a slot of
 * its own in every column that it crosses, so it never runs through a party or another's label.
 */
import { sum } from "./numbers.js";

/** @import { Edge, Party } from "./waits_graph.js" */

/** @typedef {{column: number, row: number, before: Slot[]}} Slot */
/** @typedef {{edge: Edge, slots: Slot[], backward: boolean}} Route its slots, left to right */

/** An edge that closes a cycle with heavier ones is laid out from its end to its start.
 * @param {Edge[]} edges */
function withoutCycles(edges) {
  /** @type {{edge: Edge, left: Party, right: Party}[]} */
  const links = [];
  /** @type {(from: Party, to: Party) => boolean} */
  const reaches = (from, to) =>
    from === to || links.some(({ left, right }) => left === from && reaches(right, to));
  for (const edge of edges) {
    const [left, right] = reaches(edge.to, edge.from) ? [edge.to, edge.from] : [edge.from, edge.to];
    links.push({ edge, left, right });
  }
  return links;
}

/** Puts each slot level with those that lead to it, or else in the next free row.
 * @param {Slot[]} slots */
function assignRows(slots) {
  /** @param {Slot} slot */
  const wanted = ({ before }) => (before.length ? Math.min(...before.map(({ row }) => row)) : 0);
  const columns = Math.max(...slots.map(({ column }) => column)) + 1;
  for (let column = 0; column < columns; column++) {
    let free = 0;
    const own = slots.filter((slot) => slot.column === column);
    for (const slot of own.sort((a, b) => wanted(a) - wanted(b))) {
      slot.row = Math.max(free, wanted(slot));
      // A party keeps a row for each edge that leaves it, so that those run level.
      free = slot.row + Math.max(1, sum(slots.map(({ before }) => Number(before.includes(slot)))));
    }
  }
  return { columns, rows: Math.max(...slots.map(({ row }) => row)) + 1 };
}

/** @param {Edge[]} edges at least one */
export function layOutWaits(edges) {
  const links = withoutCycles(edges);
  /** @type {Map<Party, Slot>} */
  const places = new Map();
  /** @param {Party} party @returns {Slot} */
  const placeOf = (party) => {
    let place = places.get(party);
    if (!place) {
      const earlier = links.filter(({ right }) => right === party).map(({ left }) => placeOf(left));
      place = {
        column: Math.max(0, ...earlier.map(({ column }) => column + 2)),
        row: 0,
        before: [],
      };
      places.set(party, place);
    }
    return place;
  };

  /** @type {Route[]} */
  const routes = links.map(({ edge, left, right }) => {
    const [start, end] = [placeOf(left), placeOf(right)];
    const slots = [start];
    for (let column = start.column + 1; column < end.column; column++) {
      slots.push({ column, row: 0, before: slots.slice(-1) });
    }
    end.before.push(...slots.slice(-1));
    return { edge, slots: [...slots, end], backward: left !== edge.from };
  });
  return { places, routes, ...assignRows([...new Set(routes.flatMap(({ slots }) => slots))]) };
}
