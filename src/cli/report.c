/* `wallprof report`: a capture in, a report out. It needs no rights but to read the file. */
#include <sys/stat.h>

#include "cli/common/capture_dir.h"
#include "cli/common/report_options.h"

static struct error *report_main(struct command_line *line)
{
	_cleanup_(report_options_deinit) struct report_options options = {};
	_cleanup_(capture_destroyp) struct capture *capture = NULL;
	const char *path = NULL;
	const struct command_option rows[] = {
		{ ARGUMENT("FILE|DIR", "a capture, or the folder of `wallprof agent`"),
		  .text = &path, .required = true },
		{ OPTION_OUTPUT(&options) },
		{ OPTION_MEMORY(&options) },
		{},
	};
	struct stat input;

	line->stray_hint = "report takes one capture file, or one folder";
	options_add(line, rows);
	report_options_add(line, &options);
	TRY(options_parse(line, NULL));

	bool is_folder = stat(path, &input) == 0 && S_ISDIR(input.st_mode);

	if (!is_folder)
		TRY(report_options_read_range(&options));
	TRY(report_options_check(&options));
	TRY(is_folder ? capture_dir_load(path, &options, &capture)
		      : report_load(path, &options, &capture));
	return report_write(capture, &options);
}
REGISTER_COMMAND(report, "explain a capture: as text, JSON, a flame graph, a page or an export",
		 .about = "Says where the time of a capture went, and who is to blame.\n"
			  "In a DIR, a TIME may also be 03:10, '2026-03-14 03:10' or '5m ago'.\n",
		 .examples = "  wallprof report slow.wallprof\n"
			     "  wallprof report slow.wallprof --wait-kind lock --min-wait 10ms\n"
			     "  wallprof report slow.wallprof -o slow.html\n"
			     "  wallprof report /var/lib/wallprof --since 03:10 --until 03:12\n");
