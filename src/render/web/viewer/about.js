/* What limits the report, said at the top, and the facts of the recording, at the foot. */
import { html, panel } from "./dom.js";
import { counted, formatCount, formatMoment, formatTime } from "./format.js";
import { GROUP } from "./model.js";
import { sum } from "./numbers.js";

/** @import { Model } from "./model.js" */

const MAX_RAISED_SHOWN = 10;

/** @param {Model} model */
function lossSentences({ report }) {
  return report.lost.causes.map(({ cause, cure, events, ns }) => {
    const amount = counted(events, "event") + (ns ? ` (${formatTime(ns)})` : "");
    return `Lost ${amount}: ${[cause, cure].filter(Boolean).join("; ")}`;
  });
}

/** @param {Model} model */
function trimmedNs({ spans, groups }) {
  /** @param {number} flags */
  const trimmed = (flags) => (flags & (GROUP.trimmed | GROUP.outside)) === GROUP.trimmed;
  return sum(spans.ns.filter((_, span) => trimmed(groups.flags[spans.group[span]])));
}

/** Null if there is nothing to warn of. @param {Model} model */
export function caveatList(model) {
  const trimmed = trimmedNs(model);
  const { complete, filters, notes } = model.report;
  const sentences = [
    !complete && "The recorder was killed: the capture ends at its last commit.",
    ...lossSentences(model),
    ...filters.map(
      ({ filter, hidden_ns: ns }) => `${filter} left ${formatTime(ns)} out of this page.`,
    ),
    trimmed > 0 &&
      `To keep this page small, ${formatTime(trimmed)} in its lightest stacks is shown as ` +
        "[small stacks]. Report on a part with --since, --until or --thread to see them.",
    ...notes,
  ];
  const items = sentences.flatMap((sentence) => (sentence ? [html("li", {}, sentence)] : []));
  return items.length ? html("ul", { id: "caveats", class: "panel" }, ...items) : null;
}

/** @param {Model} model */
function thresholdText({ tables: { thresholds } }) {
  const { time, ns } = thresholds;
  if (!ns.length) return "";
  const highest = [...ns].reduce((a, b) => Math.max(a, b));
  const moment = formatMoment(time[ns.indexOf(highest)], 1e8);
  const rise =
    highest > ns[0] ? ` at first, and ${formatTime(highest)} at most (from ${moment})` : "";
  return `${formatTime(ns[0])}${rise}. Longer waits are all recorded; shorter ones are sampled.`;
}

/** @param {Model} model */
function raisedText({ report, recording }) {
  const shown = report.raised.slice(0, MAX_RAISED_SHOWN).map((one) => {
    const sparse = one.cpu_period_ns > recording.cpu_period_ns;
    const samples = sparse ? `, on-CPU samples ${formatTime(one.cpu_period_ns)} apart` : "";
    return `${one.comm} (pid ${one.pid}): threshold ${formatTime(one.threshold_ns)}${samples}`;
  });
  const others = report.raised.length - shown.length;
  return [...shown, ...(others ? [`${formatCount(others)} more`] : [])].join("; ");
}

/** @param {Model} model */
export function aboutSection(model) {
  const { recording, report, stepNs } = model;
  const began = new Date(report.start_unix_ns / 1e6).toISOString();
  const host = [report.hostname, `Linux ${recording.kernel}`.trim(), recording.machine];
  const facts = {
    Target: report.target,
    Began: `${began.slice(0, 10)} ${began.slice(11, 19)} UTC`,
    Host: [...host, counted(recording.cpu_count, "CPU")].filter(Boolean).join(", "),
    Threshold: thresholdText(model),
    "Raised by load": raisedText(model),
    "On-CPU samples":
      recording.cpu_period_ns && `${formatCount(1e9 / recording.cpu_period_ns)} a second`,
    Timeline:
      stepNs && `Like events within ${formatTime(stepNs)} are merged, to keep the page small.`,
    Presets: report.presets.join(", "),
    "Lost events": formatCount(report.lost.events),
    Recorder: `wallprof ${recording.version}`,
  };
  const rows = Object.entries(facts).flatMap(([name, value]) =>
    value ? [html("dt", {}, name), html("dd", {}, value)] : [],
  );
  return panel("about", "The recording", "", html("dl", {}, ...rows));
}
