#include "render/text/latencies.h"

#include <inttypes.h>
#include <sys/param.h>

#include "render/text/causes.h"

enum {
	DEFAULT_LABELS = 10,
	BAR_WIDTH = 40,
};

static void print_uncounted(struct page *page, uint64_t count, uint64_t total_ns, const char *why)
{
	if (!count)
		return;
	page_print(page, STYLE_DIM, "  Not counted: %" PRIu64 " %s", count, why);
	if (total_ns)
		page_print(page, STYLE_DIM, " (%s%s)", format_duration(total_ns / count).text,
			   count > 1 ? " on average" : "");
	page_print(page, STYLE_DIM, ".");
	page_newline(page);
}

static void print_left_out(struct page *page, const struct service_report *report)
{
	static const char *const whys[OUTCOME_COUNT] = {
		[OUTCOME_HUNG_UP] = "whose client hung up",
		[OUTCOME_UNANSWERED] = "closed without a reply",
		[OUTCOME_OPEN_AT_START] = "begun before the recording",
		[OUTCOME_OPEN_AT_END] = "cut short by the end of the recording or of a thread",
		[OUTCOME_HTTP2] = "HTTP/2 runs requests side by side",
		[OUTCOME_PIPELINED] = "the client sends more before it has its reply",
		[OUTCOME_STREAM] = "it is a stream, with no turns",
	};
	const struct outcome_total *totals = report->latencies.outcomes;

	for (int outcome = OUTCOME_HUNG_UP; outcome <= OUTCOME_OPEN_AT_END; outcome++)
		print_uncounted(page, totals[outcome].count, totals[outcome].total_ns,
				whys[outcome]);
	print_uncounted(page, report->long_poll_count, report->long_poll_ns,
			"waiting by design, as a long poll does");
	print_uncounted(page, report->nested, 0,
			report->nested == 1 ? "call within another" : "calls within another");
	for (int outcome = OUTCOME_HTTP2; outcome < OUTCOME_COUNT; outcome++) {
		uint64_t connections = MAX(totals[outcome].connections, totals[outcome].count > 0);

		if (!connections)
			continue;
		page_print(page, STYLE_YELLOW,
			   "  Traffic on %" PRIu64
			   " connection%s cannot be split into requests: %s.",
			   connections, plural(connections), whys[outcome]);
		page_newline(page);
	}
}

void text_latency_heading(struct page *page, const struct service_report *report)
{
	const struct capture *capture = page->view->capture;
	const struct capture_service *service = &capture->services.items[report->scope.service];
	const struct capture_process *process = &capture->processes.items[service->process];
	const struct latencies *times = &report->latencies;

	if (!report->scope.probed) {
		page_print(page, STYLE_BOLD, "%s (pid %u)", process->comm, process->pid);
		text_container(page, STYLE_BOLD, process);
		page_print(page, STYLE_BOLD, " on %s, ", service->listen);
	}
	page_print(page, STYLE_BOLD, "%" PRIu64 " request%s", times->count, plural(times->count));
	if (report->scope.probed && *capture->info.request)
		page_print(page, STYLE_PLAIN, " (%s)", capture->info.request);
	for (size_t i = 0; times->count && i < ARRAY_SIZE(request_percentiles); i++) {
		const struct percentile *percentile = &request_percentiles[i];

		if (percentile->permille == 999 && times->count <= 1000)
			continue;
		page_print(page, STYLE_PLAIN, "%s %s ", i ? "," : ":", percentile->name);
		page_print(page, STYLE_BOLD, "%s",
			   format_duration(latencies_percentile(times, percentile->permille)).text);
	}
	page_newline(page);
	print_left_out(page, report);
	page_newline(page);
}

void text_histogram(struct page *page, const struct latencies *times)
{
	static const char full[] = "████████████████████████████████████████";
	struct latency_range range;
	uint64_t tallest = 1;

	for (size_t at = 0; latencies_next_range(times, 1, &at, &range);)
		tallest = MAX(tallest, range.count);
	for (size_t at = 0; latencies_next_range(times, 1, &at, &range);) {
		int length = (int)((double)range.count * BAR_WIDTH / (double)tallest);

		page_print(page, STYLE_PLAIN, "  %8s to %-8s %8" PRIu64 "  ",
			   format_duration(range.from_ns).text, format_duration(range.to_ns).text,
			   range.count);
		page_print(page, STYLE_CYAN, "%.*s%s", length * (int)strlen("█"), full,
			   length ? "" : "▏");
		page_newline(page);
	}
	page_newline(page);
}

void text_label_table(struct page *page, const struct service_report *report, uint64_t top)
{
	const struct capture *capture = page->view->capture;

	top = top ?: DEFAULT_LABELS;
	/* The heading names a single function. */
	if (!report->labels.count || (report->labels.count == 1 && report->scope.probed &&
				      !(capture->requests.items[1].flags & REQUEST_QUERY)))
		return;
	page_print(page, STYLE_DIM, "  %9s %9s %8s %8s %8s", "count", "total", "p50", "p99", "max");
	page_newline(page);
	for (size_t i = 0; i < report->labels.count && i < top; i++) {
		const struct label_times *label = &report->labels.items[i];

		page_print(page, STYLE_PLAIN, "  %9" PRIu64 " %9s %8s %8s %8s  ", label->count,
			   format_duration(label->total_ns).text,
			   format_duration(label->p50_ns).text, format_duration(label->p99_ns).text,
			   format_duration(label->max_ns).text);
		text_label(page, STYLE_PLAIN, label->text);
		page_newline(page);
	}
	if (report->labels.count > top) {
		page_print(page, STYLE_DIM, "  and %" PRIu64 " more: --top N shows them",
			   report->labels.count - top);
		page_newline(page);
	}
	page_newline(page);
}
