/* The text report: the split of time, the findings, the threads, and what qualifies them. */
#include <inttypes.h>

#include "render/format.h"
#include "render/text/page.h"
#include "render/text/prediction.h"

static void print_idle(struct page *page, const struct summary *summary, uint64_t idle_ns)
{
	const struct view *view = page->view;
	const char *separator = ": ";

	if (!idle_ns)
		return;
	page_print(page, STYLE_PLAIN, "Idle, %s", format_thread_time(idle_ns).text);
	for (size_t i = 0; i < view->model->rules.presets.count; i++) {
		if (!view->preset_idle_ns[i])
			continue;
		page_print(page, STYLE_PLAIN, "%s%s by preset %s", separator,
			   format_duration(view->preset_idle_ns[i]).text,
			   view->model->rules.presets.items[i]);
		separator = ", ";
	}
	for (enum reason reason = REASON_PRESET + 1; reason < REASON_COUNT; reason++) {
		if (!summary->idle_ns[reason])
			continue;
		page_print(page, STYLE_PLAIN, "%s%s %s", separator,
			   format_duration(summary->idle_ns[reason]).text, reason_text(reason));
		separator = ", ";
	}
	page_print(page, STYLE_PLAIN, ".%s", view->show_idle ? "" : " --idle shows it.");
	page_newline(page);
}

static void print_filters(struct page *page)
{
	vec_for_each(filter, &page->view->filters) {
		page_print(page, STYLE_PLAIN, "%s hid %s.", filter->text,
			   format_thread_time(filter->hidden_ns).text);
		page_newline(page);
	}
}

enum {
	MAX_RAISED_SHOWN = 3
};

static void print_raised(struct page *page, const struct summary *summary)
{
	const struct capture *capture = page->view->capture;
	const size_t shown = summary->raised.count > MAX_RAISED_SHOWN + 1 ? MAX_RAISED_SHOWN
									  : summary->raised.count;

	for (size_t i = 0; i < shown; i++) {
		const struct raised_process *raised = &summary->raised.items[i];
		const struct capture_process *process = &capture->processes.items[raised->process];

		page_print(page, STYLE_DIM, "  %s (pid %u) went over its share of --max-rate",
			   process->comm, process->pid);
		if (raised->threshold_ns > summary->common_threshold_ns)
			page_print(page, STYLE_DIM, "; its threshold rose to %s",
				   format_duration(raised->threshold_ns).text);
		if (raised->cpu_period_ns > capture->info.cpu_period_ns)
			page_print(page, STYLE_DIM, "; an on-CPU sample stands for up to %s",
				   format_duration(raised->cpu_period_ns).text);
		page_print(page, STYLE_DIM, ".");
		page_newline(page);
	}
	if (shown == summary->raised.count)
		return;
	page_print(page, STYLE_DIM, "  So did %zu more processes; --format json lists them.",
		   summary->raised.count - shown);
	page_newline(page);
}

static void print_threshold(struct page *page, const struct summary *summary)
{
	if (!summary->max_threshold_ns)
		return;
	page_print(page, STYLE_DIM, "Every wait of %s or more is recorded",
		   format_duration(summary->common_threshold_ns).text);
	if (summary->min_threshold_ns < summary->common_threshold_ns)
		page_print(page, STYLE_DIM, " (the threshold rose from %s under load)",
			   format_duration(summary->min_threshold_ns).text);
	if (summary->common_threshold_ns < summary->max_threshold_ns)
		page_print(page, STYLE_DIM, ", except as below");
	page_print(page, STYLE_DIM, "; shorter ones are sampled.");
	page_newline(page);
	print_raised(page, summary);
}

static void print_warnings(struct page *page, const struct summary *summary)
{
	const struct capture *capture = page->view->capture;

	vec_for_each(loss, &summary->losses) {
		page_print(page, STYLE_YELLOW, "Lost: %" PRIu64 " event%s, %s: %s%s%s.",
			   loss->events, plural(loss->events),
			   format_thread_time(loss->lost_ns).text, loss->cause,
			   *loss->cure ? "; " : "", loss->cure);
		page_newline(page);
	}
	for (size_t id = 1; id < capture->notes.count; id++) {
		page_print(page, STYLE_YELLOW, "Note: %s", capture->notes.items[id].text);
		page_newline(page);
	}
}

void text_caveats(struct page *page, const struct summary *summary)
{
	print_threshold(page, summary);
	print_warnings(page, summary);
}

static struct error *write_text(const struct render_input *input, FILE *out)
{
	struct page page = { .view = input->view, .out = out, .color = input->color };
	_cleanup_(diagnosis_destroyp) struct findings *findings = render_findings(input);
	_cleanup_(summary_deinit) struct summary summary = {};

	summary_init(&summary, input->view);
	if (!input->view->capture->info.complete) {
		page_print(&page, STYLE_YELLOW,
			   "This capture is incomplete: its recorder was killed or is still "
			   "running. Waits that had not ended are missing.");
		page_newline(&page);
		page_newline(&page);
	}
	text_critical_path(&page, findings, input->top);
	text_requests(&page, input->top);
	text_overview(&page, &summary);
	text_findings(&page, findings, input->top);
	text_thread_table(&page, &summary);
	print_idle(&page, &summary, findings->idle_ns);
	print_filters(&page);
	text_caveats(&page, &summary);
	return NULL;
}

static const struct format text_format = {
	.name = "text", .has_requests_first = true, .endings = { ".txt" }, .write = write_text
};
REGISTER(formats, text_format);
