/* wallprof TARGET: record, then report. */
#include "cli/common/record_options.h"
#include "cli/common/report_options.h"

static struct error *run_main(struct command_line *line)
{
	_cleanup_(record_options_deinit) struct record_options options = {};
	_cleanup_(report_options_deinit) struct report_options report = {};
	_cleanup_(session_deinit) struct session session = {};
	_cleanup_(capture_destroyp) struct capture *capture = NULL;
	const struct command_option rows[] = { { OPTION_MEMORY(&report) }, {} };

	record_options_add(line, &options, "1ms");
	report_options_add(line, &report);
	TRY(options_parse(line, rows));
	TRY(record_options_finish(&options));
	TRY(report_options_read_range(&report));
	/* Nobody means a capture by "-o slow.html". */
	if (format_of_path(options.session.path))
		report.output = take_ptr(&options.session.path);
	TRY(report_options_check(&report));
	/* The text report has lines only for requests, and nothing else will see this capture. */
	options.session.recorder.lines_only_for_requests =
		!options.session.path && !report.format && !report.output;
	options.session.budget = report_budget(&report);
	TRY(record_with_progress(&session, &options, &capture));
	TRY(record_keep_on_failure(&session, report_write(capture, &report)));
	line->status = record_exit_status(&session);
	return NULL;
}
REGISTER_COMMAND(
	run, "record, then print the report (the name may be left out)",
	.usage = "TARGET [-d SECONDS] [-o FILE]",
	.about = "Records the target, then prints the report. With -o it also keeps the\n"
		 "capture; a FILE with the ending of a report format, such as .html, gets the\n"
		 "report instead. The word `run` may be left out.\n",
	.examples = "  sudo wallprof -p 4121 -d 10\n"
		    "  sudo wallprof --cgroup /shop -d 10 --format html > shop.html\n");
