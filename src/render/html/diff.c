/* `wallprof diff --format html`: one page that needs nothing else. */
#include <math.h>

#include "base/embed.h"
#include "base/escape.h"
#include "diagnose/call_path.h"
#include "render/diff.h"

EMBED(diff_page_css, "src/render/web/diff_page.css");

enum {

	UNCHANGED_ROWS = 100,
};

/* Writes and frees raw text. NULL and "" write nothing. */
static void write_element(FILE *out, const char *tag, const char *class, char *raw)
{
	_cleanup_free_ char *text = raw;

	if (!text || !*text)
		return;
	fprintf(out, "<%s class=\"%s\">", tag, class);
	escape_write(out, text, ESCAPE_XML);
	fprintf(out, "</%s>\n", tag);
}

static void write_header(const struct diff_input *input, FILE *out)
{
	const struct diff *diff = input->diff;

	fputs("<header><p class=\"brand\">wallprof diff</p>\n", out);
	write_element(out, "h1", "changes",
		      diff_describe_requests(&diff->requests) ?: diff_describe_changes(diff));
	write_element(out, "p", diff->failures ? "gate failed" : "gate", diff_describe_gate(diff));
	fputs("<dl>\n", out);
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		_cleanup_free_ char *about = diff_describe_side(diff, side);

		fprintf(out, "<dt>%s</dt>", side_name(side));
		write_element(out, "dd", "file", xasprintf("%s (%s)", input->paths[side], about));
	}
	fputs("</dl>\n", out);
	write_element(out, "p", "warning", diff_describe_gaps(diff));
	write_element(out, "p", "warning", diff_describe_losses(diff));
	fputs("</header>\n", out);
}

static const char *class_of(const struct comparison *figure)
{
	if (figure->more_work)
		return "same";
	return figure->change == CHANGE_UNMEASURED ? "unmeasured" : change_name(figure->change);
}

static void write_noise(FILE *out, const struct comparison *figure)
{
	if (figure->change != CHANGE_UNMEASURED)
		fprintf(out, " <small class=\"note\">(noise %s)</small>",
			diff_time(figure->noise_ns).text);
}

static void write_state(FILE *out, const char *name, const struct comparison *figure)
{
	if (figure->ns[BEFORE] == 0 && figure->ns[AFTER] == 0)
		return;
	fprintf(out,
		"<li class=\"%s\"><span class=\"note\">%s</span><b>%s &rarr; %s</b><span "
		"class=\"change\">%s",
		class_of(figure), name, diff_figure(figure, BEFORE).text,
		diff_figure(figure, AFTER).text, diff_verdict(figure).text);
	write_noise(out, figure);
	fputs("</span></li>\n", out);
}

static void write_states(const struct diff *diff, FILE *out)
{
	fputs("<ul class=\"states\">\n", out);
	for (size_t state = 0; state < DIFF_STATE_COUNT; state++)
		write_state(out, diff_state_name(state), &diff->states[state]);
	fputs("</ul>\n", out);
}

static void write_bars(FILE *out, const struct comparison *time, double largest_ns)
{
	fputs("<div class=\"times\">\n", out);
	for (enum side side = 0; side < SIDE_COUNT; side++)
		fprintf(out,
			"<span class=\"note\">%s</span><span>%s</span>"
			"<span class=\"bar %s\" style=\"width:%.1f%%\"></span>\n",
			side_name(side), diff_figure(time, side).text, side_name(side),
			100 * time->ns[side] / largest_ns);
	fputs("</div>", out);
}

/* Leaves the item, and the part for its name, open. */
static void begin_row(FILE *out, const char *label, const struct comparison *told, bool fails)
{
	bool has_growth = comparison_changed(told) && told->change != CHANGE_NEW;

	fprintf(out, "<li class=\"%s\"><div class=\"change\"><b>%s</b> %s%s", class_of(told), label,
		has_growth ? diff_verdict(told).text : "", fails ? "<br>regression" : "");
	write_noise(out, told);
	fputs("</div><div>\n", out);
}

static void write_causes(const struct diff_service *service, FILE *out)
{
	double largest_ns = fmax(1, fmax(service->mean.ns[BEFORE], service->mean.ns[AFTER]));

	fputs("<p class=\"note\">Of an average request:</p><ol class=\"rows causes\">\n", out);
	vec_for_each(cause, &service->causes) {
		const struct comparison *time = &cause->time;
		enum side side = diff_cause_side(cause);

		if (!diff_cause_is_shown(service, cause))
			continue;
		begin_row(out, time->unclear ? "unclear" : change_name(time->change), time, false);
		write_element(out, "b", "finding", diff_describe_cause(cause));
		write_element(out, "code", "stack",
			      call_path(service->sides[side].traffic->view,
					cause->heaviest[side]->finding.user_stack));
		fputs("</div>", out);
		write_bars(out, time, largest_ns);
		fputs("</li>\n", out);
	}
	fputs("</ol>\n", out);
}

static void write_service(const struct diff *diff, const struct diff_service *service, FILE *out)
{
	fputs("<section class=\"service\">\n", out);
	write_element(out, "h2", "name", diff_describe_service(service));
	if (diff->services.count + diff->requests.probed > 1)
		write_element(out, "p", "verdict", diff_describe_requests(service));
	fprintf(out,
		"<ul class=\"states\">\n"
		"<li><span class=\"note\">requests</span><b>%s &rarr; %s</b>"
		"<small class=\"note\">in %s and %s</small></li>\n",
		diff_request_count(service, BEFORE).text, diff_request_count(service, AFTER).text,
		format_duration(diff->sides[BEFORE].length_ns).text,
		format_duration(diff->sides[AFTER].length_ns).text);
	write_state(out, "mean", &service->mean);
	for (size_t i = 0; i < ARRAY_SIZE(request_percentiles); i++)
		write_state(out, request_percentiles[i].name, &service->percentiles[i]);
	fputs("</ul>\n", out);
	if (service->causes.count)
		write_causes(service, out);
	fputs("</section>\n", out);
}

static void write_requests(const struct diff *diff, FILE *out)
{
	if (!diff_has_requests(diff))
		return;
	fputs("<div id=\"requests\">\n", out);
	for (const struct diff_service *service = NULL;
	     (service = diff_next_service(diff, service));)
		write_service(diff, service, out);
	fputs("</div>\n", out);
}

static void write_row(const struct diff *diff, const struct diff_row *row, double largest_ns,
		      FILE *out)
{
	const struct comparison *time = &row->time;
	const struct comparison *told =
		diff_row_changed(row) && !comparison_changed(time) ? &row->wait_length : time;

	begin_row(out, diff_row_label(row), told, time->fails);
	write_element(out, "b", "finding", diff_describe_finding(row));
	write_element(out, "span", "note", diff_describe_waits(row));
	write_element(out, "code", "stack", diff_describe_stack(diff, row));
	fputs("</div>", out);
	write_bars(out, time, largest_ns);
	fputs("</li>\n", out);
}

static void write_rows(const struct diff *diff, FILE *out)
{
	const struct diff_row *rows = diff->rows.items;
	double largest_ns = 1;
	size_t at = 0;

	vec_for_each(row, &diff->rows)
		largest_ns = fmax(largest_ns, fmax(row->time.ns[BEFORE], row->time.ns[AFTER]));
	fputs("<ol class=\"rows\">\n", out);
	for (; at < diff->rows.count && diff_row_is_notable(&rows[at]); at++)
		write_row(diff, &rows[at], largest_ns, out);
	fputs("</ol>\n", out);

	size_t unchanged = diff->rows.count - at;

	if (!unchanged)
		return;
	fprintf(out, "<details><summary>%zu within the noise", unchanged);
	if (unchanged > UNCHANGED_ROWS)
		fprintf(out, " (the largest %d)", UNCHANGED_ROWS);
	fputs("</summary><ol class=\"rows\">\n", out);
	for (size_t i = 0; i < unchanged && i < UNCHANGED_ROWS; i++)
		write_row(diff, &rows[at + i], largest_ns, out);
	fputs("</ol></details>\n", out);
}

static void write_thread_time(const struct diff *diff, FILE *out)
{
	/* Where requests were compared, the page's title is theirs. */
	if (diff->requests.mean.change != CHANGE_UNMEASURED)
		write_element(out, "h2", "changes", diff_describe_changes(diff));
	write_element(out, "p", "note", diff_describe_scale(diff));
	write_element(out, "p", "note", diff_describe_shift(diff));
	write_states(diff, out);
	write_rows(diff, out);
}

void diff_write_html(const struct diff_input *input, FILE *out)
{
	fprintf(out,
		"<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
		"<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
		"<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
		"img-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n"
		"<link rel=\"icon\" href=\"data:,\"><title>wallprof diff</title>\n"
		"<style>\n%s</style></head><body>\n",
		diff_page_css);
	write_header(input, out);
	fputs("<main>\n", out);
	write_requests(input->diff, out);
	if (input->diff->options->kind != PROFILE_REQUEST)
		write_thread_time(input->diff, out);
	fputs("<div class=\"graph\">\n", out);
	diff_write_embedded_svg(input, out);
	fputs("</div></main></body></html>\n", out);
}
