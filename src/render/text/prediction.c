#include "render/text/prediction.h"

#include "diagnose/call_path.h"

enum {
	INDENT = 17,
	DEFAULT_TOP = 6,
	TRIFLE_DIVISOR = 50, /* a smaller part of the path is left out */
};

void text_prediction(struct page *page, size_t indent, const struct prediction *predicted)
{
	if (!predicted->figure)
		return;
	page_pad(page, indent);
	page_print(page, STYLE_GREEN, "Without that: about %s.",
		   format_duration(predicted->ns).text);
	if (predicted->limit)
		page_print(page, STYLE_GREEN, " The next limit: %s.", predicted->limit);
	page_newline(page);
}

static void print_share(struct page *page, enum style style, uint64_t ns, uint64_t whole_ns)
{
	page_print(page, style, "  %8s %3.0f%%  ", format_duration(ns).text,
		   100 * (double)ns / (double)whole_ns);
}

static void print_cause(struct page *page, const struct finding *finding, uint64_t elapsed_ns)
{
	static const char *const words[KIND_COUNT] = {
		[KIND_CPU] = "running", [KIND_RUNQUEUE] = "waiting for a CPU"
	};
	const struct capture_process *process =
		capture_thread_process(page->view->capture, finding->critical_thread);
	enum style style = finding->severity >= SEVERITY_MAJOR ? STYLE_RED : STYLE_BOLD;
	_cleanup_free_ char *function = short_name(finding->function);

	print_share(page, STYLE_BOLD, finding->critical_ns, elapsed_ns);
	page_print(page, style, "%s", words[finding->kind] ?: kind_name(finding->kind));
	if (*finding->resource && finding->kind != KIND_RUNQUEUE)
		page_print(page, style, "%s%s", strchr(finding->resource, ' ') ? ": " : " ",
			   finding->resource);
	else if (*function && finding->kind != KIND_RUNQUEUE)
		page_print(page, style, "%s in %s", finding->function_count > 1 ? ", most" : "",
			   function);
	page_newline(page);
	page_pad(page, INDENT);
	page_print(page, STYLE_PLAIN, "pid %u: %s", process->pid,
		   *process->command_line ? process->command_line : process->comm);
	page_newline(page);
	text_prediction(page, INDENT, &finding->predicted);
}

void text_critical_path(struct page *page, const struct findings *findings, uint64_t top)
{
	uint64_t rest_ns = findings->elapsed_ns;
	size_t printed = 0;

	if (!findings->elapsed_ns)
		return;
	page_print(page, STYLE_BOLD, "The command took %s. Its critical path:",
		   format_duration(findings->elapsed_ns).text);
	page_newline(page);
	vec_for_each(finding, &findings->ranked) {
		if (finding->critical_ns <= (top ? 0 : findings->elapsed_ns / TRIFLE_DIVISOR) ||
		    printed++ >= (top ?: DEFAULT_TOP))
			continue;
		print_cause(page, finding, findings->elapsed_ns);
		rest_ns -= finding->critical_ns;
	}
	if (rest_ns) {
		print_share(page, STYLE_DIM, rest_ns, findings->elapsed_ns);
		page_print(page, STYLE_DIM, "the rest");
		page_newline(page);
	}
	page_newline(page);
}
