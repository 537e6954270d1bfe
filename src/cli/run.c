/* wallprof TARGET: record, then report. */
#include "cli/record_options.h"
#include "cli/report_options.h"

static void print_help(void)
{
	printf("usage: wallprof [run] TARGET [-d SECONDS] [-o FILE]\n"
	       "\n"
	       "Records the target, then prints the report. With -o it also keeps the capture;\n"
	       "a FILE with the ending of a report format, such as .html, gets the report "
	       "instead.\n"
	       "\n%s\noptions of the recording:\n%s\noptions of the report:\n%s\n"
	       "examples:\n"
	       "  sudo wallprof -p 4121 -d 10\n"
	       "  sudo wallprof --cgroup /system.slice/shop.service -d 10 --format html > "
	       "shop.html\n",
	       target_help, record_options_help, report_options_help);
}

static struct error *parse_report_option(void *context, int option, const char *value)
{
	return report_options_parse(context, option, value);
}

static struct error *run_and_report(int argc, char **argv, int *status)
{
	_cleanup_(record_options_deinit) struct record_options options = { .command_name = "run" };
	_cleanup_(report_options_deinit) struct report_options report = {};
	_cleanup_(session_deinit) struct session session = {};
	_cleanup_(capture_destroyp) struct capture *capture = NULL;
	const struct extra_options extra = { report_long_options, parse_report_option, &report };

	TRY(record_options_parse(&options, argc, argv, &extra));
	if (options.help) {
		print_help();
		return NULL;
	}
	/* Nobody means a capture by "-o slow.html". */
	if (format_of_path(options.session.path))
		report.output = take_ptr(&options.session.path);
	TRY(report_options_check(&report));
	/* The text report shows no source lines, and nothing else will see this capture. */
	options.session.recorder.no_source_lines |=
		!options.session.path && !report.format && !report.output;
	TRY(record_with_progress(&session, &options, &capture));
	TRY(record_keep_on_failure(&session, capture, report_write(capture, &report)));
	*status = record_exit_status(&session);
	return NULL;
}

static const struct command run_command = {
	.name = "run",
	.summary = "record, then print the report (the name may be left out)",
	.run = run_and_report,
};
REGISTER(commands, run_command);
