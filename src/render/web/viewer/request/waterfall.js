/* One request from its start to its end, across threads and processes. */
import { button, html, reveal } from "../dom.js";
import { stackTrail } from "../finding_card.js";
import { containerWords, formatMoment, formatShare, formatTime } from "../format.js";
import { kindClass, swatch } from "../kinds.js";
import { indexes } from "../numbers.js";
import { stepSubject } from "./causes.js";
import { noFilters } from "../store.js";
import { chooseRange } from "../timeline/brush.js";

/** @import { Segment, SlowRequest } from "../model.js" */
/** @import { Store } from "../store.js" */

/** @typedef {{segments: Segment[], ns: number, children: Map<string, StepRow>}} StepRow */

const DEEPEST_INDENT = 8;

/** A step that repeats, as the handler of each request ahead in a queue does, gets one row.
 * @param {Segment[]} segments by start, each before those within it @returns {StepRow[]} */
function stepRows(segments) {
  /** @returns {StepRow} */
  const blank = () => ({ segments: [], ns: 0, children: new Map() });
  const path = [blank()];
  for (const segment of segments) {
    const { pid, type, kind, resource, stack, depth } = segment;
    const key = JSON.stringify([pid, segment.comm, type, kind, resource, stack]);
    path.length = Math.min(path.length, depth + 1);
    const { children } = path[path.length - 1];
    const row = children.get(key) ?? blank();
    children.set(key, row);
    row.segments.push(segment);
    row.ns += segment.ns;
    path.push(row);
  }
  /** @param {StepRow} row @returns {StepRow[]} */
  const below = ({ children }) => [...children.values()].flatMap((row) => [row, ...below(row)]);
  return below(path[0]);
}

/** @param {Store} store @param {SlowRequest} request @param {StepRow} row */
function stepRow(store, request, { segments, ns, children }) {
  const [first] = segments;
  const leads = children.size > 0 && !["thread", "peer"].includes(first.type);
  const bars = segments.map((segment) => {
    const bar = html("span", leads ? "leads" : kindClass(first.kind));
    bar.style.left = `${(100 * (segment.start_ns - request.start_ns)) / request.ns}%`;
    bar.style.width = `${(100 * segment.ns) / request.ns}%`;
    return bar;
  });
  const mark = leads ? html("span", "swatch leads") : swatch(first.kind);
  const waits = first.type === "thread" && !["cpu", "runqueue"].includes(first.kind);
  const name = html(
    "span",
    "name",
    mark,
    html("span", "muted who", first.comm),
    waits && html("strong", "who", first.kind),
    stepSubject(first),
  );
  const summary = html(
    "summary",
    {},
    name,
    html("span", "course", ...bars),
    html("strong", {}, formatTime(ns)),
  );
  const facts = [
    first.tid > 0 && `${first.comm} (pid ${first.pid}, tid ${first.tid})${containerWords(first)}`,
    segments.length > 1 && `${segments.length} times`,
    `${formatShare(ns, request.ns)} of the request`,
    first.queued && "for the requests ahead of it",
  ];
  const stack = first.stack.length > 0 && stackTrail(store, first);
  const body = html(
    "div",
    "body",
    html("p", "muted", facts.filter(Boolean).join(" \u00b7 ")),
    stack,
  );
  const row = html("details", "step-row", summary, body);
  row.style.setProperty("--depth", `${Math.min(first.depth, DEEPEST_INDENT)}`);
  return row;
}

/** @param {Store} store @param {SlowRequest} request */
function timelineLink(store, { tid, start_ns: start, ns, waterfall }) {
  const show = () => {
    const alone = !store.model.hasTasks && waterfall.every((segment) => segment.tid === tid);
    store.set({ ...noFilters(), thread: alone ? `tid ${tid}` : "" });
    chooseRange(store, start, start + ns);
    reveal("timeline");
  };
  return button("link to-timeline", show, "Show on the timeline");
}

/** @param {Store} store @param {SlowRequest} request */
export function waterfallOf(store, request) {
  const rows = stepRows(request.waterfall);
  const elements = rows.map((row) => stepRow(store, request, row));
  /** Of equals the innermost, which is the root cause. @param {StepRow} row */
  const weight = ({ segments: [{ stack, depth }], ns }) =>
    stack.length ? ns * (1 + depth / 10) : 0;
  const heaviest = Math.max(...rows.map(weight));
  if (heaviest > 0) elements[rows.map(weight).indexOf(heaviest)].open = true;
  const ticks = indexes(3).map((tick) => html("span", {}, formatTime((request.ns * tick) / 2)));
  const title = `The request at ${formatMoment(request.start_ns, 1e6)}, ${formatTime(request.ns)}`;
  return [
    html(
      "div",
      "heading",
      html("h3", {}, title),
      html("p", "caption", "Under a step is what lay behind it. Click one for its stack."),
      timelineLink(store, request),
    ),
    html("div", "axis muted", html("div", "ticks", ...ticks)),
    ...elements,
  ];
}
