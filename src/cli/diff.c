/* `wallprof diff`: did the fix work? */
#include <math.h>

#include "cli/common/output.h"
#include "cli/common/report_options.h"
#include "diagnose/judge/judge.h"
#include "render/diff.h"
#include "render/message.h"

/* The first is the default. They have the endings of the report's formats. */
static const struct diff_format {
	const char *name;
	void (*write)(const struct diff_input *input, FILE *out);
} diff_formats[] = {
	{ "text", diff_write_text },
	{ "json", diff_write_json },
	{ "svg", diff_write_svg },
	{ "html", diff_write_html },
};

struct diff_request {
	struct report_options report; /* the filters, the kind and the output */
	struct diff_options diff;
	const char *paths[SIDE_COUNT];
};

static const char *format_choice(unsigned int index)
{
	return index < ARRAY_SIZE(diff_formats) ? diff_formats[index].name : NULL;
}

static const struct diff_format *choose_format(const struct diff_request *request)
{
	const struct format *named = format_of_path(request->report.output);
	const char *name = request->report.format ?: named ? named->name : "";

	for (size_t i = 0; i < ARRAY_SIZE(diff_formats); i++)
		if (strcmp(diff_formats[i].name, name) == 0)
			return &diff_formats[i];
	return diff_formats;
}

static struct error *parse_percent(void *into, const char *flag, const char *text)
{
	double *percent = into;
	char *end;

	*percent = strtod(text, &end);
	if (end > text && end == text + strspn(text, "0123456789.") && isfinite(*percent) &&
	    (!*end || strcmp(end, "%") == 0))
		return NULL;
	return error_hint(error_usage("%s: '%s' is not a percentage", flag, text),
			  "give a number such as 20 or 7.5");
}

/* Of --scale and --no-scale, the last wins. */
static struct error *parse_scaling(void *into, const char *flag, const char *text)
{
	struct diff_options *diff = into;

	(void)text;
	diff->scaled = strcmp(flag, "--scale") == 0;
	diff->unscaled = !diff->scaled;
	return NULL;
}

static struct error *write_diff(const struct diff_request *request, const struct diff *diff)
{
	_cleanup_(outfile_deinit) struct outfile file = {};
	_cleanup_free_ char *losses = diff_describe_losses(diff);
	_cleanup_free_ char *verdict = diff_describe_gate(diff);

	TRY(output_open(&file, request->report.output));

	const struct diff_input input = {
		.diff = diff,
		.paths = { request->paths[BEFORE], request->paths[AFTER] },
		.top = request->report.top,
		.color = stream_wants_color(file.stream),
	};

	choose_format(request)->write(&input, file.stream);
	TRY(outfile_commit(&file));
	if (losses)
		message_warning("%s", losses);
	return diff->failures ? error_new("%s", verdict) : NULL;
}

struct loaded {
	struct capture *capture;
	struct view *view;
};

static void loaded_deinit(struct loaded *loaded)
{
	view_destroyp(&loaded->view);
	capture_destroyp(&loaded->capture);
}

static struct error *load(const char *path, const struct report_options *options,
			  struct loaded *loaded)
{
	TRY(report_load(path, options, &loaded->capture));
	return error_wrap(view_create(loaded->capture, &options->view, &loaded->view), "%s", path);
}

static struct error *compare_files(struct diff_request *request)
{
	_cleanup_(loaded_deinit) struct loaded before = {}, after = {};
	_cleanup_(diff_destroyp) struct diff *diff = NULL;

	request->diff.kind = request->report.kind;
	TRY(report_options_read_range(&request->report));
	TRY(output_check(request->report.output, choose_format(request)->name,
			 request->report.format));
	TRY(view_options_check(&request->report.view));
	TRY(load(request->paths[BEFORE], &request->report, &before));
	TRY(load(request->paths[AFTER], &request->report, &after));
	TRY(diff_create(before.view, after.view, &request->diff, &diff));
	return write_diff(request, diff);
}

static void request_deinit(struct diff_request *request)
{
	report_options_deinit(&request->report);
}

static struct error *diff_main(struct command_line *line)
{
	_cleanup_(request_deinit) struct diff_request request = {};
	struct diff_options *diff = &request.diff;
	const struct command_option rows[] = {
		{ ARGUMENT("BEFORE", "the earlier capture"), .text = &request.paths[BEFORE],
		  .required = true },
		{ ARGUMENT("AFTER", "the later one"), .text = &request.paths[AFTER],
		  .required = true },
		{ OPTION_OUTPUT(&request.report) },
		{ OPTION(0, "format", "FORMAT", "what to write"), .by_default = "text",
		  .choices = format_choice, .text = &request.report.format },
		{ OPTION(0, "top", "N", "changes in the text"), .by_default = "20",
		  .number = &request.report.top, .min = 1, .max = UINT32_MAX },
		{ OPTION(0, "fail-above", "PERCENT",
			 "exit 1 if a latency, a finding or their total grew by more"),
		  .flag = &diff->has_gate, .parse = parse_percent,
		  .into = &diff->fail_above_percent },
		{ OPTION(0, "noise", "TIME", "never count a smaller change"),
		  .by_default = "2% of AFTER, at least 50ms", .flag = &diff->has_noise_floor,
		  .ns = &diff->noise_floor_ns, .may_be_zero = true },
		{ OPTION(0, "no-scale", NULL,
			 "compare whole runs (default for commands that ran to their end)"),
		  .parse = parse_scaling, .into = diff },
		{ OPTION(0, "scale", NULL, "compare for equal time (default for all else)"),
		  .parse = parse_scaling, .into = diff },
		{ OPTION_MEMORY(&request.report) },
		{ HEADING("filters, which apply to both") },
		{},
	};

	line->stray_hint = "diff takes two capture files, BEFORE and AFTER";
	options_add(line, rows);
	report_options_add_filters(line, &request.report);
	TRY(options_parse(line, NULL));
	return compare_files(&request);
}
REGISTER_COMMAND(
	diff, "compare two captures: did the fix work?",
	.about = "Compares two captures: which findings grew, shrank, came or went.\n"
		 "A difference counts only if the captures' own spread cannot explain it.\n",
	.examples = "  wallprof diff slow.wallprof fixed.wallprof\n"
		    "  wallprof diff slow.wallprof fixed.wallprof -o fix.html\n"
		    "  wallprof diff main.wallprof branch.wallprof --fail-above 20\n");
