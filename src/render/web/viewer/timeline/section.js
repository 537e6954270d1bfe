/* The timeline: all threads over the whole recording, and under it each thread over the range. */
import { button, fill, html, panel, refill } from "../dom.js";
import { counted } from "../format.js";
import { legend, partsOf } from "../kinds.js";
import { GROUP, TARGET_THREAD } from "../model.js";
import { addTo, largestFirst } from "../numbers.js";
import { brushableCanvas, placeBrush } from "./brush.js";
import { LANE_HEIGHT, paintLanes } from "./paint.js";
import { LaneReader } from "./reader.js";

/** @import { Store } from "../store.js" */

const OVERVIEW_HEIGHT = 56;
const FEW_LANES = 12;
const MANY_LANES = 200;

/** The threads with time to show, those with the most that is not idle first.
 * @param {Store} store @param {Float64Array} weights by group */
function rankedThreads({ model, state, selection }, weights) {
  /** @type {Map<number, number>} */
  const busy = new Map();
  weights.forEach((ns, group) => {
    if (!ns || !selection.kept[group] || model.groups.flags[group] & GROUP.task) return;
    const idle = selection.kinds[group] === model.idleKind;
    if (!idle || state.idle) addTo(busy, model.groups.thread[group], idle ? 0 : ns);
  });
  const { role } = model.threads;
  return largestFirst(busy)
    .map(([thread]) => thread)
    .sort((a, b) => role[a] - role[b]);
}

/** The range decides which threads have a lane when not all can, but never their order.
 * @param {Store} store @param {number[]} ranked over the whole report @param {number} most */
function laneThreads(store, ranked, most) {
  const wanted = new Set([...rankedThreads(store, store.selection.weights), ...ranked]);
  const chosen = new Set([...wanted].slice(0, most));
  return ranked.filter((thread) => chosen.has(thread));
}

/** @param {Store} store @param {number} thread */
function laneLabel(store, thread) {
  const { tid, role } = store.model.threads;
  const id = `tid ${tid[thread]}`;
  const outside = role[thread] !== TARGET_THREAD;
  const toggle = () => store.set({ thread: store.state.thread === id ? "" : id });
  const title = outside ? "Not a target: followed because it woke one" : "Show only this thread";
  const label = button(
    { class: "lane", title, "data-key": thread },
    toggle,
    html("span", {}, store.model.threadName(thread)),
    html("span", "muted", html("span", "wide", "tid "), `${tid[thread]}`),
  );
  label.disabled = outside;
  return label;
}

/** @param {Store} store */
function overviewRow(store) {
  const { model, state } = store;
  const { canvas, stage } = brushableCanvas(store, "All threads over time", () => model.window);
  const chosen = html("div", { class: "brush chosen", hidden: "" });
  const peak = html("span", "muted");
  stage.append(chosen);
  store.watch(["selection", "dark", "width"], () => {
    const { kept, kinds } = store.selection;
    /** @param {number} group */
    const counts = (group) =>
      kept[group] &&
      !(model.groups.flags[group] & (GROUP.outside | GROUP.task)) &&
      (state.idle || kinds[group] !== model.idleKind);
    const threads = paintLanes(canvas, store, {
      count: 1,
      height: OVERVIEW_HEIGHT,
      range: model.window,
      laneOf: (group) => (counts(group) ? 0 : -1),
      scaled: true,
    });
    peak.textContent = `peak ${Number(threads.toFixed(1))}`;
    placeBrush(chosen, model.window, state.range);
  });
  const label = html("div", "labels", html("strong", {}, "All threads"), peak);
  return html("div", { id: "overview", class: "track" }, label, stage);
}

/** @param {Store} store */
function threadRows(store) {
  const { model, state } = store;
  const extent = () => state.range ?? model.window;
  /** @type {number[]} */
  let threads = [];
  let limit = FEW_LANES;

  const name = "Each thread over time. Up, down, n and p go from wait to wait";
  const { canvas, stage } = brushableCanvas(store, name, extent, (event, ns) =>
    reader.point(event, ns),
  );
  /** @type {LaneReader} */
  const reader = new LaneReader(store, canvas, () => threads);
  stage.append(reader.cursor);
  const labels = html("div", "labels");
  const rest = html("div", "caption");
  const more = button("link more", showMore, "Show more");

  function showMore() {
    limit = MANY_LANES;
    draw();
    canvas.focus({ preventScroll: true });
  }

  function draw() {
    const ranked = rankedThreads(store, model.groupNs);
    threads = laneThreads(store, ranked, limit);
    const lanes = new Int32Array(model.threads.tid.length).fill(-1);
    threads.forEach((thread, lane) => (lanes[thread] = lane));
    const { flags, thread: threadOf } = model.groups;
    const { kept } = store.selection;
    paintLanes(canvas, store, {
      count: threads.length,
      height: LANE_HEIGHT,
      range: extent(),
      laneOf: (group) =>
        kept[group] && !(flags[group] & GROUP.task) ? lanes[threadOf[group]] : -1,
      scaled: false,
    });
    refill(labels, ...threads.map((thread) => laneLabel(store, thread)));
    const hint = limit === FEW_LANES ? more : "Choose others with the thread filter.";
    fill(rest, `The busiest ${threads.length} of ${counted(ranked.length, "thread")}. `, hint);
    rest.hidden = ranked.length <= limit;
  }

  const track = html("div", { id: "lanes", class: "track" }, labels, stage);
  store.watchInSight(track, ["selection", "dark", "width"], draw);
  return [track, rest];
}

/** @param {Store} store */
export function timelineSection(store) {
  const caption = "Drag across a range to filter the whole page by it. Double-click to go back.";
  const key = html("div", "key");
  store.watch(["selection"], () => {
    const { model, selection } = store;
    const present = new Float64Array(model.kinds.length);
    selection.kinds.forEach((kind, group) => {
      if (!(model.groups.flags[group] & GROUP.task)) present[kind] += selection.kept[group];
    });
    fill(key, legend(partsOf(present, model.kinds).map(({ name }) => name)));
  });
  return panel("timeline", "Timeline", caption, overviewRow(store), ...threadRows(store), key);
}
