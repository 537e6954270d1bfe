/* How the latencies of a set of requests are spread. */
import { html } from "../dom.js";
import { counted, formatTime } from "../format.js";
import { indexes } from "../numbers.js";
import { explain } from "../tooltip.js";

/** @import { Requests } from "../model.js" */

/** Both scales are logarithmic, so that one slow request among thousands still shows.
 * @param {Requests} requests */
export function latencyHistogram({ histogram, p99_ns: p99 }) {
  const [least, most] = [
    Math.log1p(histogram[0].from_ns),
    Math.log1p(histogram[histogram.length - 1].to_ns),
  ];
  /** @param {number} ns */
  const across = (ns) => (100 * (Math.log1p(ns) - least)) / (most - least);
  const tallest = Math.log1p(Math.max(...histogram.map(({ count }) => count)));

  /** @type {HTMLElement[]} */
  const bars = histogram.map(({ from_ns: from, to_ns: to, count }, row) => {
    const title = `${formatTime(from)} to ${formatTime(to)}: ${counted(count, "request")}`;
    const classes = to > p99 ? "bucket tail" : "bucket";
    const bar = html("span", { class: classes, role: "img", tabindex: row ? -1 : 0 });
    explain(bar, [title]);
    bar.addEventListener("keydown", ({ key }) => {
      bars[row + Number(key === "ArrowRight") - Number(key === "ArrowLeft")]?.focus();
    });
    bar.style.left = `${across(from)}%`;
    bar.style.width = `${across(to) - across(from)}%`;
    bar.style.height = `${(100 * Math.log1p(count)) / tallest}%`;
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
