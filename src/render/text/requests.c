#include <inttypes.h>
#include <sys/param.h>

#include "diagnose/call_path.h"
#include "diagnose/requests.h"
#include "model/task_runtime.h"
#include "render/text/page.h"

enum {
	DEFAULT_FINDINGS = 3,
	DEFAULT_SLOWEST = 3,
	DEFAULT_LABELS = 10,
	MAX_SLOWEST = 100,
	MAX_PARTS = 6,
	BAR_WIDTH = 40,
	LABEL_BYTES = 200,
	TRIFLE_DIVISOR = 50, /* a smaller part of a request is left out */
};

static const char *const state_names[STATE_COUNT] = { "running", "runnable", "throttled",
						      "blocked" };

static void print_label(struct page *page, enum style style, const char *text)
{
	int length = (int)strnlen(text, LABEL_BYTES);

	while (length && (text[length] & 0xc0) == 0x80)
		length--;
	page_print(page, style, "%.*s%s", length, text, text[length] ? " ..." : "");
}

static void print_heading(struct page *page, const struct requests *requests)
{
	const struct request_times *times = &requests->times;
	const char *spec = page->view->capture->info.request;

	page_print(page, STYLE_BOLD, "%zu request%s", times->whole.count,
		   plural(times->whole.count));
	if (*spec)
		page_print(page, STYLE_PLAIN, " (%s)", spec);
	for (size_t i = 0; times->whole.count && i < ARRAY_SIZE(request_percentiles); i++) {
		const struct percentile *percentile = &request_percentiles[i];
		uint64_t ns = request_percentile(times->capture, request_times_all(times),
						 percentile->permille);

		if (percentile->permille == 999 && times->whole.count <= 1000)
			continue;
		page_print(page, STYLE_PLAIN, "%s %s ", i ? "," : ":", percentile->name);
		page_print(page, STYLE_BOLD, "%s", format_duration(ns).text);
	}
	page_newline(page);
	if (times->clipped.count) {
		page_print(
			page, STYLE_YELLOW,
			"  Not counted: %zu cut short by an end of the recording or of a thread.",
			times->clipped.count);
		page_newline(page);
	}
	if (times->nested) {
		page_print(page, STYLE_DIM, "  Not counted: %" PRIu64 " call%s within another.",
			   times->nested, plural(times->nested));
		page_newline(page);
	}
	page_newline(page);
}

static void print_histogram(struct page *page, const struct request_times *times)
{
	static const char full[] = "████████████████████████████████████████";
	struct latency_bucket bucket;
	uint64_t tallest = 1;

	for (size_t at = 0; request_next_bucket(times, 1, &at, &bucket);)
		tallest = MAX(tallest, bucket.count);
	for (size_t at = 0; request_next_bucket(times, 1, &at, &bucket);) {
		int length = (int)(bucket.count * BAR_WIDTH / tallest);

		page_print(page, STYLE_PLAIN, "  %8s to %-8s %8" PRIu64 "  ",
			   format_duration(bucket.from_ns).text, format_duration(bucket.to_ns).text,
			   bucket.count);
		page_print(page, STYLE_CYAN, "%.*s%s", length * (int)strlen("█"), full,
			   length ? "" : "▏");
		page_newline(page);
	}
	page_newline(page);
}

static void print_subject(struct page *page, enum style style, const struct finding *finding)
{
	_cleanup_free_ char *function = short_name(finding->function);

	page_print(page, style, "%s", kind_name(finding->kind));
	if (*finding->resource)
		page_print(page, style, "%s%s", strchr(finding->resource, ' ') ? ": " : " ",
			   finding->resource);
	else if (*function && finding->kind != KIND_RUNQUEUE)
		page_print(page, style, " in %s", function);
}

static void print_times(struct page *page, enum style style, uint64_t median_ns, uint64_t tail_ns)
{
	page_print(page, style, "  %9s %9s  ", median_ns ? format_duration(median_ns).text : "-",
		   tail_ns ? format_duration(tail_ns).text : "-");
}

static bool is_trifle(const struct request_group *group, size_t index)
{
	return group->parts[index].each_ns <=
	       group->total_ns / (group->ids.count ?: 1) / TRIFLE_DIVISOR;
}

/* The tail's waits, and then those that only the median has. */
static void print_waits(struct page *page, const struct request_group *group, bool is_tail)
{
	size_t printed = 0;

	for (size_t i = 0; i < group->findings->ranked.count && printed < MAX_PARTS; i++) {
		const struct finding *finding = &group->findings->ranked.items[i];
		const struct request_part *part = &group->parts[i];

		if (page->view->capture->events.items[finding->event].state != STATE_BLOCKED ||
		    (is_tail ? is_trifle(group, i) && !part->other_ns
			     : is_trifle(group, i) || part->other_ns))
			continue;
		print_times(page, STYLE_PLAIN, is_tail ? part->other_ns : part->each_ns,
			    is_tail ? part->each_ns : 0);
		page_print(page, STYLE_PLAIN, "    ");
		print_subject(page, STYLE_PLAIN, finding);
		page_newline(page);
		printed++;
	}
}

static void print_comparison(struct page *page, const struct requests *requests)
{
	const struct request_group *median = &requests->median, *tail = &requests->tail;

	page_print(page, STYLE_DIM, "  %9s %9s", "median", "tail");
	page_newline(page);
	print_times(page, STYLE_BOLD, median->total_ns / median->ids.count,
		    tail->total_ns / tail->ids.count);
	page_print(page, STYLE_BOLD, "a request, on average%s",
		   tail->estimated ? " (its parts are estimated from samples)" : "");
	page_newline(page);
	for (int state = 0; state < STATE_COUNT; state++) {
		if (!median->state_ns[state] && !tail->state_ns[state])
			continue;
		print_times(page, STYLE_PLAIN, median->state_ns[state] / median->ids.count,
			    tail->state_ns[state] / tail->ids.count);
		page_print(page, STYLE_PLAIN, "  %s", state_names[state]);
		page_newline(page);
	}
	print_waits(page, tail, true);
	print_waits(page, median, false);
	page_newline(page);
}

static void print_labels(struct page *page, const struct requests *requests, size_t top)
{
	if (requests->labels.count < 2 &&
	    !(requests->slowest.count &&
	      request_row(page->view->capture, *requests->slowest.items[0].ids.ids)->flags &
		      REQUEST_QUERY))
		return;
	page_print(page, STYLE_DIM, "  %9s %9s %8s %8s %8s", "count", "total", "p50", "p99", "max");
	page_newline(page);
	for (size_t i = 0; i < requests->labels.count && i < top; i++) {
		const struct request_label *label = &requests->labels.items[i];

		page_print(page, STYLE_PLAIN, "  %9" PRIu64 " %9s %8s %8s %8s  ", label->count,
			   format_duration(label->total_ns).text,
			   format_duration(label->p50_ns).text, format_duration(label->p99_ns).text,
			   format_duration(label->max_ns).text);
		print_label(page, STYLE_PLAIN, label->text);
		page_newline(page);
	}
	if (requests->labels.count > top) {
		page_print(page, STYLE_DIM, "  and %zu more: --top N shows them",
			   requests->labels.count - top);
		page_newline(page);
	}
	page_newline(page);
}

static void print_query(struct page *page, const char *before, uint32_t request)
{
	page_print(page, STYLE_PLAIN, "%s", before);
	print_label(page, STYLE_BOLD, request_text(page->view->capture, request));
	page_newline(page);
}

static void print_blocker(struct page *page, const struct finding *finding,
			  const struct blocker *blocker)
{
	if (!blocker->request)
		return;
	page_print(page, STYLE_PLAIN, "    %sbehind ",
		   finding->count > 1 ? "the longest wait was " : "");
	text_thread(page, blocker->thread, finding->thread, 1);
	print_query(page, blocker->idle ? ", idle in its transaction after: " : ", which was in: ",
		    blocker->request);
	for (size_t i = 0; i < blocker->earlier_count; i++)
		print_query(page, "      earlier in that transaction: ", blocker->earlier[i]);
}

static void print_tail(struct page *page, const struct request_group *tail, uint64_t top)
{
	size_t count = MIN(tail->findings->ranked.count, top ?: DEFAULT_FINDINGS);

	page_print(page, STYLE_BOLD,
		   "What the tail (%zu request%s, p99 and above) has that the median lacks:",
		   tail->ids.count, plural(tail->ids.count));
	page_newline(page);
	page_newline(page);
	for (size_t i = 0; i < count; i++) {
		const struct finding *finding = &tail->findings->ranked.items[i];
		const struct request_part *part = &tail->parts[i];

		if (i && !top && (is_trifle(tail, i) || part->each_ns < part->other_ns / 10 * 11))
			break;
		text_finding(page, finding, i + 1);
		print_blocker(page, finding, &part->blocker);
		page_newline(page);
	}
	if (count)
		return;
	page_print(page, STYLE_YELLOW,
		   "    No sample fell within them; record for longer, or with a "
		   "lower --threshold and a higher --frequency.");
	page_newline(page);
	page_newline(page);
}

static void print_request(struct page *page, const struct request_group *group)
{
	const struct capture_request *request = request_row(page->view->capture, *group->ids.ids);

	page_print(page, STYLE_BOLD, "%s%s  ",
		   request->flags & (EVENT_CLIPPED_START | EVENT_CLIPPED_END) ? "over " : "",
		   format_duration(request->duration_ns).text);
	print_query(page, "", *group->ids.ids);
	page_print(page, STYLE_PLAIN, "    at %.3f s in ", (double)request->start_ns / NS_PER_S);
	if (request->task)
		page_print(page, STYLE_PLAIN, "%s %" PRIu64,
			   task_traits_of(page->view->capture, request->thread)->noun,
			   request->task);
	else
		text_thread(page, request->thread, request->thread, 1);
	if (request->flags & EVENT_CLIPPED_END)
		page_print(page, STYLE_YELLOW, "%s",
			   request->start_ns + request->duration_ns <
					   page->view->capture->info.window_ns
				   ? ", not seen to return before its thread ended"
				   : ", not over when the recording ended");
	for (int state = 0, printed = 0; state < STATE_COUNT; state++)
		if (group->state_ns[state])
			page_print(page, STYLE_PLAIN, "%s %s %s", printed++ ? "," : ":",
				   format_duration(group->state_ns[state]).text,
				   state_names[state]);
	page_newline(page);
	for (size_t i = 0;
	     i < MIN(group->findings->ranked.count, MAX_PARTS) && !is_trifle(group, i); i++) {
		const struct finding *finding = &group->findings->ranked.items[i];

		page_print(page, STYLE_BOLD, "  - %s ",
			   format_duration(group->parts[i].each_ns).text);
		print_subject(page, STYLE_BOLD, finding);
		if (finding->count > 1 && finding->kind != KIND_CPU)
			page_print(page, STYLE_PLAIN, ", in %" PRIu64 " waits", finding->count);
		page_newline(page);
		text_path(page, 6, "", finding->user_stack);
		text_chain(page, finding);
		print_blocker(page, finding, &group->parts[i].blocker);
	}
	page_newline(page);
}

static void print_title(struct page *page, const char *title)
{
	page_print(page, STYLE_BOLD, "%s", title);
	page_newline(page);
	page_newline(page);
}

void text_requests(struct page *page, uint64_t top)
{
	if (!requests_were_timed(page->view->capture))
		return;

	_cleanup_(requests_deinit) struct requests requests;

	requests_init(&requests, page->view, MIN(top ?: DEFAULT_SLOWEST, MAX_SLOWEST));
	print_heading(page, &requests);
	if (requests.times.whole.count) {
		print_histogram(page, &requests.times);
		print_labels(page, &requests, top ?: DEFAULT_LABELS);
		print_comparison(page, &requests);
		print_tail(page, &requests.tail, top);
	}
	if (requests.slowest.count)
		print_title(page, "The slowest requests:");
	vec_for_each(group, &requests.slowest)
		print_request(page, group);
	print_title(page, "All of the target's time, in requests or not:");
}
