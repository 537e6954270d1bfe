/* The requests lead the text report: those of --request, and then each listening socket's. */
#include "render/json/requests.h"

#include <inttypes.h>
#include <math.h>
#include <sys/param.h>

#include "render/text/causes.h"
#include "render/text/latencies.h"

#define FULL_SHARE 0.8

enum {
	DEFAULT_CAUSES = 6,
	DEFAULT_SLOWEST = 3,
	DEFAULT_SERVICES = 8,
	MAX_SLOWEST = 100,
	TRIFLE_DIVISOR = 50,  /* a smaller part of a request is left out */
	EXPLAIN_DIVISOR = 10, /* and one below this part gets a single line */
};

struct section {
	struct page *page;
	const struct traffic *traffic;
	const struct service_report *report;
	uint64_t top;
};

static void print_title(struct page *page, const char *title)
{
	page_print(page, STYLE_BOLD, "%s", title);
	page_newline(page);
	page_newline(page);
}

static void print_causes(const struct section *section, const struct request_group *group)
{
	size_t printed = 0;
	uint64_t rest_ns = 0;

	vec_for_each(cause, &group->causes) {
		if (printed == (section->top ?: DEFAULT_CAUSES) ||
		    (printed && !section->top &&
		     cause->request_ns <= group->mean_ns / TRIFLE_DIVISOR)) {
			rest_ns += cause->request_ns;
			continue;
		}
		text_cause(section->page, cause, group->mean_ns,
			   cause->request_ns >= group->mean_ns / EXPLAIN_DIVISOR);
		printed++;
	}
	if (rest_ns) {
		page_print(section->page, STYLE_DIM, "  %8s %3.0f%%  %zu lesser cause%s",
			   format_duration(rest_ns).text,
			   100 * (double)rest_ns / (double)group->mean_ns,
			   group->causes.count - printed, plural(group->causes.count - printed));
		page_newline(section->page);
	}
	page_newline(section->page);
}

static void print_workers(const struct section *section)
{
	const struct workers *workers =
		&section->traffic->model->workers[section->report->scope.service];
	struct page *page = section->page;

	if (workers->busy < FULL_SHARE || workers->queue_length < 0.5)
		return;
	if (workers->threads.count == 1)
		page_print(page, STYLE_YELLOW, "The only worker is");
	else
		page_print(page, STYLE_YELLOW, "The %zu workers are", workers->threads.count);
	page_print(page, STYLE_YELLOW, " busy %.0f%% of the time, and %.0f request%s on average.",
		   100 * workers->busy, ceil(workers->queue_length - 0.49),
		   workers->queue_length < 1.5 ? " queues" : "s queue");
	page_newline(page);
}

static void print_average(const struct section *section)
{
	const struct latencies *times = &section->report->latencies;
	struct page *page = section->page;

	print_workers(section);
	page_print(page, STYLE_BOLD, "An average request takes %s",
		   format_duration(times->mean_ns).text);
	if (times->queued_ns > times->mean_ns / TRIFLE_DIVISOR)
		page_print(page, STYLE_BOLD, ", %s of it before it is read",
			   format_duration(times->queued_ns).text);
	page_print(page, STYLE_BOLD, ":");
	page_newline(page);
	print_causes(section, &section->report->all);
}

static bool is_explained(const struct request_group *group, const struct cause *other)
{
	vec_for_each(cause, &group->causes)
		if (cause->key == other->key)
			return cause->request_ns >= group->mean_ns / EXPLAIN_DIVISOR;
	return false;
}

static void print_tail(const struct section *section)
{
	const struct request_group *tail = &section->report->tail,
				   *median = &section->report->median;
	struct page *page = section->page;
	size_t printed = 0;

	if (!tail->count || section->report->latencies.count < 2)
		return;
	page_print(page, STYLE_BOLD,
		   "The tail (%" PRIu64 " request%s, p99 and above) takes %s, and the median %s:",
		   tail->count, plural(tail->count), format_duration(tail->mean_ns).text,
		   format_duration(median->mean_ns).text);
	page_newline(page);
	vec_for_each(cause, &tail->causes) {
		bool sets_apart =
			cause->request_ns > cause->other_ns + tail->mean_ns / EXPLAIN_DIVISOR;

		/* Those that set it apart come first, and fewer than ten can be large. */
		if (cause->request_ns <= tail->mean_ns / EXPLAIN_DIVISOR &&
		    printed >= (section->top ?: 1))
			continue;
		text_cause(page, cause, tail->mean_ns,
			   sets_apart && !is_explained(&section->report->all, cause));
		if (sets_apart) {
			page_print(page, STYLE_YELLOW,
				   "%17sThis sets the tail apart: the median has %s of it.", "",
				   cause->other_ns ? format_duration(cause->other_ns).text
						   : "none");
			page_newline(page);
		}
		printed++;
	}
	page_newline(page);
}

static void print_request(const struct section *section, const struct request_group *group)
{
	const struct request_model *model = section->traffic->model;
	const struct request *request = &model->requests.items[*group->ids.ids];
	struct page *page = section->page;

	page_print(page, STYLE_BOLD, "%s%s  ", request->outcome == OUTCOME_ANSWERED ? "" : "over ",
		   format_duration(group->mean_ns).text);
	text_label(page, STYLE_BOLD, request_label(model, request));
	page_print(page, STYLE_PLAIN, "%sat %.3f s in ", request->label ? ", " : "",
		   (double)request->start_ns / NS_PER_S);
	if (request->task)
		page_print(page, STYLE_PLAIN, "task %" PRIu64 " of ", request->task);
	text_thread(page, request->thread, request->thread, 1);
	if (request->outcome == OUTCOME_OPEN_AT_END)
		page_print(page, STYLE_YELLOW, "%s",
			   request->end_ns < page->view->capture->info.window_ns
				   ? ", not seen to return before its thread ended"
				   : ", not over when the recording ended");
	page_newline(page);
	print_causes(section, group);
}

static bool has_major(const struct request_group *group)
{
	vec_for_each(cause, &group->causes)
		if (cause->finding.severity >= SEVERITY_MAJOR)
			return true;
	return false;
}

/* A socket's slowest request adds to its tail only if it never ended, and is slower still. */
static bool is_news(const struct section *section, const struct request_group *group)
{
	return section->report->scope.probed || section->top ||
	       (section->traffic->model->requests.items[*group->ids.ids].outcome !=
			OUTCOME_ANSWERED &&
		group->mean_ns / 2 > section->report->tail.mean_ns && has_major(group));
}

void text_scope(struct page *page, struct traffic *traffic, struct request_scope scope,
		uint64_t top)
{
	_cleanup_(service_report_deinit) struct service_report report;
	const struct section section = { page, traffic, &report, top };
	size_t printed = 0;

	service_report_init(&report, traffic, scope,
			    MIN(top
					?: scope.probed ? DEFAULT_SLOWEST
							: 1,
				MAX_SLOWEST));
	text_latency_heading(page, &report);
	if (report.latencies.count) {
		print_average(&section);
		print_tail(&section);
		text_label_table(page, &report, top);
		if (scope.probed)
			text_histogram(page, &report.latencies);
	}
	vec_for_each(group, &report.slowest) {
		if (!is_news(&section, group))
			continue;
		if (!printed++)
			print_title(page, "The slowest requests:");
		print_request(&section, group);
	}
}

void text_requests(struct page *page, uint64_t top)
{
	const struct capture *capture = page->view->capture;

	if (!requests_were_traced(capture))
		return;

	_cleanup_(traffic_destroyp) struct traffic *traffic = traffic_create(page->view);
	_cleanup_vec_ busy_services services = traffic_services(traffic);
	size_t limit = MAX(top, DEFAULT_SERVICES);

	if (requests_were_probed(capture))
		text_scope(page, traffic, traffic_main_scope(traffic), top);
	for (size_t i = 0; i < MIN(services.count, limit); i++)
		text_scope(page, traffic, (struct request_scope){ .service = services.items[i].id },
			   top);
	if (services.count > limit) {
		page_print(page, STYLE_DIM, "%zu more listening socket%s: --top N shows them",
			   services.count - limit, plural(services.count - limit));
		page_newline(page);
		page_newline(page);
	}
	if (services.count || requests_were_probed(capture))
		print_title(page, "All of the target's time, in requests or not:");
}
