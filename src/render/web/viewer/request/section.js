/* A section for the requests of --request, and one for each listening socket. */
import { button, fill, html, panel, table } from "../dom.js";
import {
  containerWords,
  counted,
  formatCount,
  formatMoment,
  formatTime,
  shorten,
} from "../format.js";
import { averageCauses, causeBar, tailCauses } from "./causes.js";
import { latencyHistogram } from "./histogram.js";
import { waterfallOf } from "./waterfall.js";

/** @import { Requests, Service } from "../model.js" */
/** @import { Store } from "../store.js" */

const SERVICES_AT_FIRST = 3;
const MOST_LABELS = 20;

/** @type {Record<string, string>} */
const WHY_UNCOUNTED = {
  hung_up: "whose client hung up",
  unanswered: "closed without a reply",
  open_at_start: "begun before the recording",
  open_at_end: "cut short by the end of the recording or of a thread",
  long_polls: "waiting by design, as a long poll does",
};
/** @type {Record<string, string>} */
const WHY_UNSPLIT = {
  http2: "HTTP/2 runs requests side by side",
  pipelined: "the client sends more before it has its reply",
  streams: "it is a stream, with no turns",
};

/** @param {Requests} requests */
function requestFigures(requests) {
  /** @param {string} name @param {string} value */
  const figure = (name, value) =>
    html("div", { "data-figure": name }, html("strong", {}, value), html("span", "muted", name));
  const { count, mean_ns: mean, p50_ns: p50, p90_ns: p90, p99_ns: p99, max_ns: max } = requests;
  const rare = count > 1000 ? { "p99.9": requests.p999_ns } : {};
  const times = count ? Object.entries({ mean, p50, p90, p99, ...rare, max }) : [];
  const latencies = times.map(([name, ns]) => figure(name, formatTime(ns)));
  return html("div", "states figures", figure("requests", formatCount(count)), ...latencies);
}

/** @param {Requests} requests */
function leftOutNotes({ not_counted: totals }) {
  /** @param {Record<string, string>} whys */
  const present = (whys) => Object.entries(whys).filter(([key]) => totals[key].count);
  const uncounted = present(WHY_UNCOUNTED).map(
    ([key, why]) => `${formatCount(totals[key].count)} ${why}`,
  );
  return [
    ...present(WHY_UNSPLIT).map(([, why]) =>
      html("p", "doubt", `Some traffic cannot be split into requests: ${why}.`),
    ),
    ...(uncounted.length ? [html("p", "caption", `Not counted: ${uncounted.join("; ")}.`)] : []),
  ];
}

/** @param {Store} store @param {Requests} requests @param {HTMLElement} waterfall */
function slowestRequests(store, { slowest }, waterfall) {
  /** @type {HTMLElement[]} */
  const rows = slowest.map((request) => {
    const toggle = () => {
      waterfall.hidden = row.getAttribute("aria-expanded") === "true";
      for (const other of rows)
        other.setAttribute("aria-expanded", `${other === row && !waterfall.hidden}`);
      fill(waterfall, ...waterfallOf(store, request));
      waterfall.scrollIntoView({ block: "nearest" });
    };
    const row = button(
      { class: "slow-request", "aria-expanded": "false", title: "Open its waterfall" },
      toggle,
      html("span", "link", shorten(request.label, 200) || request.comm || "request"),
      html("span", "muted", `at ${formatMoment(request.start_ns, 1e6)}`),
      html("strong", {}, `${request.clipped ? "over " : ""}${formatTime(request.ns)}`),
      causeBar(request.findings, slowest[0].ns),
    );
    return row;
  });
  const title = html(
    "h3",
    {},
    "The slowest ",
    html("span", "legend muted", "Click one for its waterfall."),
  );
  return rows.length > 0 && html("div", "slowest", title, ...rows);
}

/** @param {Requests} requests */
function labelTable({ labels }) {
  const rows = labels
    .slice(0, MOST_LABELS)
    .map(({ label, count, ns, p50_ns, p99_ns }) => [
      shorten(label, 100),
      formatCount(count),
      ...[ns, p50_ns, p99_ns].map(formatTime),
    ]);
  const more = labels.length - rows.length;
  return (
    rows.length > 1 &&
    html(
      "div",
      "labelled",
      table(["Request", "Count", "Total", "p50", "p99"], rows),
      more > 0 &&
        html("p", "caption", `And ${formatCount(more)} more, which the JSON report lists.`),
    )
  );
}

/** @typedef {{title: string, about: string, requests: Requests}} Scope */

/** @param {Store} store @param {Scope} scope @param {number} index */
function scopeSection(store, { title, about, requests }, index) {
  const waterfall = html("div", { class: "waterfall", hidden: "" });
  const timed = requests.histogram.length > 0;
  const section = panel(
    index ? `requests-${index + 1}` : "requests",
    title,
    [about, "This page's filters do not apply."].filter(Boolean).join(". "),
    requestFigures(requests),
    timed && html("div", "pair", averageCauses(store, requests), tailCauses(store, requests)),
    html(
      "div",
      "pair",
      timed && html("div", {}, html("h3", {}, "Latencies"), ...latencyHistogram(requests)),
      slowestRequests(store, requests, waterfall),
    ),
    waterfall,
    labelTable(requests),
    ...leftOutNotes(requests),
  );
  section.classList.add("service");
  return section;
}

/** First those that are called from outside the target, and of them the busiest.
 * @param {Service[]} services @returns {Scope[]} */
function socketScopes(services) {
  /** @param {Service} service */
  const busyNs = ({ requests }) => requests.count * requests.mean_ns;
  return services
    .filter(({ requests }) => requests.count || leftOutNotes(requests).length)
    .sort((a, b) => Number(a.internal) - Number(b.internal) || busyNs(b) - busyNs(a))
    .map(({ comm, pid, listen, internal, requests, ...place }) => ({
      title: `${comm}${containerWords(place)} on ${listen}`,
      about: `pid ${pid}${internal ? ", called only from within the target" : ""}`,
      requests,
    }));
}

/** @param {Store} store */
export function requestSections(store) {
  const { requests, services = [] } = store.model.report;
  const probed =
    requests?.source === "probes" ? [{ title: "Requests", about: requests.spec, requests }] : [];
  const sections = [...probed, ...socketScopes(services)].map((scope, index) =>
    scopeSection(store, scope, index),
  );
  const rest = sections.splice(SERVICES_AT_FIRST);
  const more = html("summary", "link", counted(rest.length, "more listening socket"));
  return [...sections, rest.length > 0 && html("details", "more-services", more, ...rest)];
}
