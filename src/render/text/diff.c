/* `wallprof diff` for a terminal. */
#include "render/diff.h"
#include "base/escape.h"

enum {
	DEFAULT_TOP = 20,
};

#define COLUMNS "%-12s %12s %12s %7s %8s"
#define INDENT "             "

/* Writes and frees raw text. NULL and "" write nothing. */
static void write_owned(FILE *out, const char *before, char *raw, const char *after)
{
	_cleanup_free_ char *text = raw;

	if (!text || !*text)
		return;
	fputs(before, out);
	escape_write(out, text, ESCAPE_TEXT);
	fputs(after, out);
}

static void write_times(FILE *out, const char *label, const struct comparison *figure)
{
	fprintf(out, COLUMNS, label, diff_figure(figure, BEFORE).text,
		diff_figure(figure, AFTER).text, diff_verdict(figure).text,
		figure->change == CHANGE_UNMEASURED ? "" : diff_time(figure->noise_ns).text);
}

static void write_summary(const struct diff_input *input, FILE *out)
{
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		fprintf(out, "%-7s ", side_name(side));
		escape_write(out, input->paths[side], ESCAPE_TEXT);
		write_owned(out, " (", diff_describe_side(input->diff, side), ")\n");
	}
	write_owned(out, "", diff_describe_gaps(input->diff), "\n");
}

static void write_states(const struct diff_input *input, FILE *out)
{
	write_owned(out, diff_has_requests(input->diff) ? "\n" : "",
		    diff_describe_scale(input->diff), "\n");
	fprintf(out, "\n" COLUMNS "\n", "", "before", "after", "change", "noise");
	for (size_t state = 0; state < DIFF_STATE_COUNT; state++) {
		const struct comparison *time = &input->diff->states[state];

		if (time->ns[BEFORE] == 0 && time->ns[AFTER] == 0)
			continue;
		write_times(out, diff_state_name(state), time);
		fputc('\n', out);
	}
	write_owned(out, "", diff_describe_shift(input->diff), "\n");
}

/* In the colour of `told`. */
static void write_colored(const struct diff_input *input, const char *label,
			  const struct comparison *figure, const struct comparison *told, FILE *out)
{
	bool colored = input->color && comparison_changed(told) && !told->more_work;

	if (colored)
		fputs(comparison_delta_ns(told) > 0 ? "\033[1;31m" : "\033[1;34m", out);
	write_times(out, label, figure);
	if (colored)
		fputs("\033[0m", out);
}

static void write_latency(const struct diff_input *input, const char *label,
			  const struct comparison *figure, FILE *out)
{
	write_colored(input, label, figure, figure, out);
	fputs(figure->fails ? "   <- regression\n" : "\n", out);
}

static void write_service(const struct diff_input *input, const struct diff_service *service,
			  FILE *out)
{
	size_t listed = 0;

	write_owned(out, service->probed ? "\nFor " : "\n", diff_describe_service(service), ":\n");
	write_owned(out, "", diff_describe_requests(service), ".\n");
	fprintf(out, "\n" COLUMNS "\n", "", "before", "after", "change", "noise");
	fprintf(out, "%-12s %12s %12s\n", "requests", diff_request_count(service, BEFORE).text,
		diff_request_count(service, AFTER).text);
	write_latency(input, "mean", &service->mean, out);
	for (size_t i = 0; i < ARRAY_SIZE(request_percentiles); i++)
		write_latency(input, request_percentiles[i].name, &service->percentiles[i], out);
	vec_for_each(cause, &service->causes) {
		if (!diff_cause_is_shown(service, cause) || listed == (input->top ?: DEFAULT_TOP))
			continue;
		if (!listed++)
			fputs("\nOf an average request:\n", out);
		write_colored(input,
			      cause->time.unclear ? "unclear" : change_name(cause->time.change),
			      &cause->time, &cause->time, out);
		write_owned(out, "  ", diff_describe_cause(cause), "\n");
	}
}

static void write_row(const struct diff_input *input, const struct diff_row *row, FILE *out)
{
	const struct comparison *time = &row->time;
	_cleanup_free_ char *waits = diff_describe_waits(row);
	const struct comparison *changed = comparison_changed(time) ? time : &row->wait_length;

	fputc('\n', out);
	write_colored(input, diff_row_label(row), time, changed, out);
	write_owned(out, "  ", diff_describe_finding(row), "");
	fprintf(out, "%s%s%s\n", *waits ? ", " : "", waits, time->fails ? "   <- regression" : "");
	write_owned(out, INDENT, diff_describe_stack(input->diff, row), "\n");
}

static void write_findings(const struct diff_input *input, FILE *out)
{
	size_t top = input->top ?: DEFAULT_TOP, listed = 0, unlisted = 0;

	write_states(input, out);
	write_owned(out, "\n", diff_describe_changes(input->diff), ".\n");
	vec_for_each(row, &input->diff->rows) {
		if (!diff_row_is_notable(row))
			break;
		if (listed++ < top || row->time.fails)
			write_row(input, row, out);
		else
			unlisted++;
	}
	if (unlisted)
		fprintf(out, "\nSmaller changes not shown: %zu. --top N lists more.\n", unlisted);
}

void diff_write_text(const struct diff_input *input, FILE *out)
{
	write_summary(input, out);
	for (const struct diff_service *service = NULL;
	     (service = diff_next_service(input->diff, service));)
		write_service(input, service, out);
	if (input->diff->options->kind != PROFILE_REQUEST)
		write_findings(input, out);
	write_owned(out, "\nGate: ", diff_describe_gate(input->diff), ".\n");
}
