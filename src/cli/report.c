/* `wallprof report`: a capture in, a report out. It needs no rights but to read the file. */
#include <sys/stat.h>

#include "cli/capture_dir.h"
#include "cli/report_options.h"

/* --since or --until, which is read once it is known whether it speaks of a file or a folder. */
struct bound {
	int option;
	const char *text;
};

static void print_help(void)
{
	printf("usage: wallprof report FILE|DIR [OPTION]...\n"
	       "\n"
	       "Says where the time of a capture went, and who is to blame.\n"
	       "In a DIR of `wallprof agent`, a TIME may also be 03:10, '2026-03-14 03:10' or '5m "
	       "ago'.\n"
	       "\n"
	       "  -o OUT             write to a file; without --format, its ending chooses one\n"
	       "%s\n"
	       "examples:\n"
	       "  wallprof report slow.wallprof\n"
	       "  wallprof report slow.wallprof --wait-kind lock --min-wait 10ms\n"
	       "  wallprof report slow.wallprof -o slow.html\n"
	       "  wallprof report /var/lib/wallprof --since 03:10 --until 03:12\n",
	       report_options_help);
}

static struct error *report_file(const char *path, struct bound since, struct bound until,
				 struct report_options *options)
{
	_cleanup_(capture_destroyp) struct capture *capture = NULL;

	if (since.text)
		TRY(report_options_parse(options, since.option, since.text));
	if (until.text)
		TRY(report_options_parse(options, until.option, until.text));
	TRY(report_options_check(options));
	TRY(capture_load(path, &capture));
	return report_write(capture, options);
}

static struct error *report_folder(const char *path, struct bound since, struct bound until,
				   struct report_options *options)
{
	_cleanup_(capture_destroyp) struct capture *capture = NULL;

	TRY(report_options_check(options));
	TRY(capture_dir_load(path, since.text, until.text, &options->view, &capture));
	return report_write(capture, options);
}

static struct error *run_report(int argc, char **argv, int *status)
{
	_cleanup_(report_options_deinit) struct report_options options = {};
	_cleanup_vec_ VEC(struct option) known = {};
	struct bound since = {}, until = {};
	struct stat input;

	(void)status;
	vec_push(&known, { "help", no_argument, NULL, 'h' });
	vec_push(&known, { "output", required_argument, NULL, 'o' });
	for (const struct option *option = report_long_options; option->name; option++)
		vec_push(&known, *option);
	vec_push(&known, {});

	for (int option, at = 0;
	     (option = getopt_long(argc, argv, ":ho:", known.items, &at)) != -1;) {
		if (option == '?' || option == ':')
			return command_bad_option("report", option, argv);
		if (option == 'h') {
			print_help();
			return NULL;
		}
		if (option == 'o')
			options.output = optarg;
		else if (strcmp(known.items[at].name, "since") == 0)
			since = (struct bound){ option, optarg };
		else if (strcmp(known.items[at].name, "until") == 0)
			until = (struct bound){ option, optarg };
		else
			TRY(report_options_parse(&options, option, optarg));
	}
	if (argc - optind != 1)
		return error_hint(error_usage("report takes one capture file, or one folder"),
				  "see `wallprof report --help`");
	if (stat(argv[optind], &input) == 0 && S_ISDIR(input.st_mode))
		return report_folder(argv[optind], since, until, &options);
	return report_file(argv[optind], since, until, &options);
}

static const struct command report_command = {
	.name = "report",
	.summary = "explain a capture: as text, JSON, a flame graph, a page or an export",
	.run = run_report,
};
REGISTER(commands, report_command);
