/* Timed requests: their latencies, the slowest of them, and the findings that explain the tail. */
import { button, html, panel, reveal, table } from "./dom.js";
import { findingCard } from "./finding_card.js";
import { counted, formatCount, formatMoment, formatTime, shorten } from "./format.js";
import { legend, partsOf, splitBar } from "./kinds.js";
import { STATES } from "./model.js";
import { indexes, sum } from "./numbers.js";
import { noFilters } from "./store.js";
import { chooseRange } from "./timeline_brush.js";
import { explain } from "./tooltip.js";

/** @import { Finding } from "./model.js" */
/** @import { Store } from "./store.js" */
/** @import { Table } from "./unpack.js" */

/** @param {number} permille */
function percentileName(permille) {
  return permille === 1000 ? "max" : `p${permille / 10}`;
}

/** @param {Table} percentiles @param {number} count */
function requestFigures({ permille, ns }, count) {
  /** @param {string} name @param {string} value */
  const figure = (name, value) =>
    html("div", { "data-figure": name }, html("strong", {}, value), html("span", "muted", name));
  const latencies = Array.from(ns, (each, row) =>
    figure(percentileName(permille[row]), formatTime(each)),
  );
  return html("div", "states", figure("requests", formatCount(count)), ...latencies);
}

/** Both scales are logarithmic, so that one slow request among thousands still shows.
 * @param {Table} latencies @param {Table} percentiles */
function latencyHistogram({ from, to, count }, percentiles) {
  const [least, most] = [Math.log1p(from[0]), Math.log1p(to[to.length - 1])];
  /** @param {number} ns */
  const across = (ns) => (100 * (Math.log1p(ns) - least)) / (most - least);
  const tallest = Math.log1p(Math.max(...count));
  const p99 = percentiles.ns[percentiles.permille.indexOf(990)];

  /** @type {HTMLElement[]} */
  const bars = indexes(count.length).map((row) => {
    const title = `${formatTime(from[row])} to ${formatTime(to[row])}: ${counted(count[row], "request")}`;
    const classes = to[row] > p99 ? "bucket tail" : "bucket";
    const bar = html("span", { class: classes, role: "img", tabindex: row ? -1 : 0 });
    explain(bar, [title]);
    bar.addEventListener("keydown", ({ key }) => {
      bars[row + Number(key === "ArrowRight") - Number(key === "ArrowLeft")]?.focus();
    });
    bar.style.left = `${across(from[row])}%`;
    bar.style.width = `${across(to[row]) - across(from[row])}%`;
    bar.style.height = `${(100 * Math.log1p(count[row])) / tallest}%`;
    return bar;
  });
  const ticks = indexes(5).map((tick) =>
    html("span", {}, formatTime(Math.round(Math.expm1(least + ((most - least) * tick) / 4)))),
  );
  return [
    html("div", { class: "histogram", role: "group", "aria-label": "Latency histogram" }, ...bars),
    html("div", "ticks muted", ...ticks),
    html("p", "caption", "Both scales are logarithmic. The darker bars hold p99 and above."),
  ];
}

/** @param {Store} store @param {Table} slowest */
function slowestRequests(store, slowest) {
  const { model } = store;
  const rows = indexes(slowest.ns.length).map((row) => {
    const [start, ns, thread] = [slowest.start[row], slowest.ns[row], slowest.thread[row]];
    const tid = `${model.threads.tid[thread]}`;
    const show = () => {
      // A goroutine moves between threads.
      store.set({ ...noFilters(), thread: model.hasGoroutines ? "" : `tid ${tid}` });
      chooseRange(store, start, start + ns);
      reveal("timeline");
    };
    const label = shorten(model.text[slowest.label[row]], 200) || "request";
    const parts = partsOf(
      STATES.map((state) => slowest[state][row]),
      STATES,
    );
    return [
      button(
        { class: "link", title: "Show its time on the timeline and in the graphs" },
        show,
        label,
      ),
      `${model.threadName(thread)} ${tid}`,
      formatMoment(start, 1e6),
      html("strong", {}, formatTime(ns)),
      splitBar(parts, slowest.ns[0]),
    ];
  });
  const list = table(["Request", "Thread", "Began", "Took", "Split"], rows);
  list.id = "slowest";
  return [html("h3", {}, "The slowest ", legend(STATES)), list];
}

/** @param {Store} store @param {string} title @param {Finding[]} findings */
function requestFindings(store, title, findings = []) {
  const cards = findings.slice(0, 5).map((finding, index) => {
    const amount = html("span", "amount", html("strong", {}, formatTime(finding.ns)));
    return findingCard(store, finding, { rank: index + 1, amount });
  });
  if (!cards.length) return null;
  cards[0].open = true;
  return html("div", {}, html("h3", {}, title), ...cards);
}

/** Null if no request was timed. @param {Store} store */
export function requestsSection(store) {
  const { latencies, percentiles, slowest } = store.model.tables;
  if (!latencies) return null;
  const { tail, median } = store.model.report.requests ?? {};
  const overview = [
    requestFigures(percentiles, sum(latencies.count)),
    ...latencyHistogram(latencies, percentiles),
  ];
  return panel(
    "requests",
    "Requests",
    "Those that began and ended in the recording. This page's filters do not apply.",
    html(
      "div",
      "pair",
      html("div", {}, ...overview),
      html("div", {}, ...slowestRequests(store, slowest)),
    ),
    html(
      "div",
      "pair",
      requestFindings(store, "At p99 and above", tail?.findings),
      requestFindings(store, "At the median", median?.findings),
    ),
  );
}
