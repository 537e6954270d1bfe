/* `wallprof diff`: did the fix work? */
#include <math.h>

#include "cli/output.h"
#include "cli/report_options.h"
#include "render/diff.h"
#include "render/message.h"

enum {
	OPTION_DIFF_FORMAT = 0x100,
	OPTION_FAIL_ABOVE,
	OPTION_NOISE,
	OPTION_NO_SCALE,
	OPTION_SCALE,
};

static const struct option own_options[] = {
	{ "format", required_argument, NULL, OPTION_DIFF_FORMAT },
	{ "fail-above", required_argument, NULL, OPTION_FAIL_ABOVE },
	{ "noise", required_argument, NULL, OPTION_NOISE },
	{ "no-scale", no_argument, NULL, OPTION_NO_SCALE },
	{ "scale", no_argument, NULL, OPTION_SCALE },
	{ "output", required_argument, NULL, 'o' },
	{ "help", no_argument, NULL, 'h' },
};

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

struct request {
	struct report_options report; /* the filters, the kind and the output */
	struct diff_options diff;
	const struct diff_format *format;
};

static void print_help(void)
{
	puts("usage: wallprof diff BEFORE AFTER [OPTION]...\n"
	     "\n"
	     "Compares two captures: which findings grew, shrank, came or went. A difference\n"
	     "counts only if it is more than the captures' own spread can explain.\n"
	     "\n"
	     "  -o OUT                write to a file; without --format, its ending chooses one\n"
	     "  --format F            text (default), json, svg or html\n"
	     "  --fail-above PERCENT  exit 1 if a finding, or their total, grew by more than this\n"
	     "  --noise TIME          never count a smaller one (default: 2% of AFTER, at least "
	     "50ms)\n"
	     "  --no-scale            compare whole runs (default for commands that ran to their "
	     "end)\n"
	     "  --scale               compare for equal time (default for all else)\n"
	     "  --kind K              wall (default), cpu, offcpu, wakeup, "
	     "goroutine\n"
	     "  --top N               changes in the text (default 20)\n"
	     "\n"
	     "The filters of `wallprof report`, such as --exclude and --wait-kind, apply to both.\n"
	     "\n"
	     "examples:\n"
	     "  wallprof diff slow.wallprof fixed.wallprof\n"
	     "  wallprof diff slow.wallprof fixed.wallprof -o fix.html\n"
	     "  wallprof diff main.wallprof branch.wallprof --fail-above 20");
}

static const struct diff_format *find_format(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(diff_formats); i++)
		if (strcasecmp(diff_formats[i].name, name) == 0)
			return &diff_formats[i];
	return NULL;
}

static const struct diff_format *choose_format(const struct request *request)
{
	const struct format *named = format_of_path(request->report.output);

	return request->format ?: find_format(named ? named->name : "") ?: diff_formats;
}

static struct error *parse_percent(const char *text, double *percent)
{
	char *end;

	*percent = strtod(text, &end);
	if (end > text && end == text + strspn(text, "0123456789.") && isfinite(*percent) &&
	    (!*end || strcmp(end, "%") == 0))
		return NULL;
	return error_hint(error_usage("--fail-above: '%s' is not a percentage", text),
			  "give a number such as 20 or 7.5");
}

static struct error *parse_option(struct request *request, int option, char **argv)
{
	switch (option) {
	case OPTION_DIFF_FORMAT:
		request->format = find_format(optarg);
		if (!request->format)
			return error_hint(error_usage("unknown format '%s'", optarg),
					  "choose from text, json, svg, html");
		return NULL;
	case OPTION_FAIL_ABOVE:
		request->diff.has_gate = true;
		return parse_percent(optarg, &request->diff.fail_above_percent);
	case OPTION_NOISE:
		request->diff.has_noise_floor = true;
		return parse_duration("--noise", optarg, 0, &request->diff.noise_floor_ns);
	case OPTION_NO_SCALE:
	case OPTION_SCALE:
		request->diff.unscaled = option == OPTION_NO_SCALE;
		request->diff.scaled = option == OPTION_SCALE;
		return NULL;
	case 'o':
		request->report.output = optarg;
		return NULL;
	case '?':
	case ':':
		return command_bad_option("diff", option, argv);
	default:
		return report_options_parse(&request->report, option, optarg);
	}
}

static struct error *write_diff(const struct request *request, const struct diff *diff,
				char **paths)
{
	_cleanup_(outfile_deinit) struct outfile file = {};
	_cleanup_free_ char *losses = diff_describe_losses(diff);
	_cleanup_free_ char *verdict = diff_describe_gate(diff);

	TRY(output_open(&file, request->report.output));

	const struct diff_input input = {
		.diff = diff,
		.paths = { paths[BEFORE], paths[AFTER] },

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
	TRY(capture_load(path, &loaded->capture));
	return error_wrap(view_create(loaded->capture, &options->view, &loaded->view), "%s", path);
}

static struct error *compare_files(char **paths, struct request *request)
{
	_cleanup_(loaded_deinit) struct loaded before = {}, after = {};
	_cleanup_(diff_destroyp) struct diff *diff = NULL;

	request->diff.kind = request->report.kind;
	TRY(output_check(request->report.output, choose_format(request)->name, request->format));
	TRY(view_options_check(&request->report.view));
	TRY(load(paths[BEFORE], &request->report, &before));
	TRY(load(paths[AFTER], &request->report, &after));
	TRY(diff_create(before.view, after.view, &request->diff, &diff));
	return write_diff(request, diff, paths);
}

static void request_deinit(struct request *request)
{
	report_options_deinit(&request->report);
}

static struct error *run_diff(int argc, char **argv, int *status)
{
	_cleanup_(request_deinit) struct request request = {};
	_cleanup_vec_ VEC(struct option) known = {};

	(void)status;
	for (size_t i = 0; i < ARRAY_SIZE(own_options); i++)
		vec_push(&known, own_options[i]);
	for (const struct option *option = report_long_options; option->name; option++)
		if (strcmp(option->name, "format") != 0)
			vec_push(&known, *option);
	vec_push(&known, {});

	for (int option; (option = getopt_long(argc, argv, ":ho:", known.items, NULL)) != -1;) {
		if (option == 'h') {
			print_help();
			return NULL;
		}
		TRY(parse_option(&request, option, argv));
	}
	if (argc - optind != SIDE_COUNT)
		return error_hint(error_usage("diff takes two capture files, BEFORE and AFTER"),
				  "see `wallprof diff --help`");
	return compare_files(argv + optind, &request);
}

static const struct command diff_command = {
	.name = "diff",
	.summary = "compare two captures: did the fix work?",
	.run = run_diff,
};
REGISTER(commands, diff_command);
