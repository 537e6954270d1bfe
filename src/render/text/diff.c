/* `wallprof diff` for a terminal. */
#include "base/escape.h"
#include "render/diff.h"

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
	write_owned(out, "", diff_describe_scale(input->diff), "\n");
	write_owned(out, "", diff_describe_gaps(input->diff), "\n");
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

static void write_requests(const struct diff *diff, FILE *out)
{
	if (!diff_has_requests(diff))
		return;
	fprintf(out, "\n%-12s %12s %12s\n", "requests", diff_request_count(diff, BEFORE).text,
		diff_request_count(diff, AFTER).text);
	for (size_t i = 0; i < ARRAY_SIZE(request_percentiles); i++) {
		write_times(out, request_percentiles[i].name, &diff->percentiles[i]);
		fputc('\n', out);
	}
}

static void write_row(const struct diff_input *input, const struct diff_row *row, FILE *out)
{
	const struct comparison *time = &row->time;
	_cleanup_free_ char *waits = diff_describe_waits(row);
	const struct comparison *changed = comparison_changed(time) ? time : &row->wait_length;
	bool colored = input->color && diff_row_changed(row);

	fputc('\n', out);
	if (colored)
		fputs(comparison_delta_ns(changed) > 0 ? "\033[1;31m" : "\033[1;34m", out);
	write_times(out, diff_row_label(row), time);
	if (colored)
		fputs("\033[0m", out);
	write_owned(out, "  ", diff_describe_finding(row), "");
	fprintf(out, "%s%s%s\n", *waits ? ", " : "", waits, time->fails ? "   <- regression" : "");
	write_owned(out, INDENT, diff_describe_stack(input->diff, row), "\n");
}

void diff_write_text(const struct diff_input *input, FILE *out)
{
	size_t top = input->top ?: DEFAULT_TOP, listed = 0, unlisted = 0;

	write_summary(input, out);
	write_requests(input->diff, out);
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
	write_owned(out, "\nGate: ", diff_describe_gate(input->diff), ".\n");
}
