/* wallprof record */
#include <inttypes.h>

#include "base/units.h"
#include "cli/record_options.h"
#include "render/message.h"

static void print_help(void)
{
	printf("usage: wallprof record TARGET [-d SECONDS] -o FILE\n"
	       "\n"
	       "Records where the target's wall-clock time goes, for `wallprof report` to read.\n"
	       "\n%s\noptions:\n%s\n"
	       "examples:\n"
	       "  sudo wallprof record -p 4121 -d 30 -o slow.wallprof\n"
	       "  sudo wallprof record -o build.wallprof -- make -j8\n",
	       target_help, record_options_help);
}

static struct error *run_record(int argc, char **argv, int *status)
{
	_cleanup_(record_options_deinit) struct record_options options = { .command_name =
										   "record" };
	_cleanup_(session_deinit) struct session session = {};

	TRY(record_options_parse(&options, argc, argv, NULL));
	if (options.help) {
		print_help();
		return NULL;
	}
	if (!options.session.path)
		return error_hint(error_usage("record needs a file to write"), "add -o FILE");
	TRY(record_with_progress(&session, &options, NULL));
	if (session.progress.lost_events)
		message_warning("%" PRIu64 " events were lost; the report says why, and the cure",
				session.progress.lost_events);
	message_note("wrote %s; read it with `wallprof report %s`", session.path, session.path);
	*status = record_exit_status(&session);
	return NULL;
}

static const struct command record_command = {
	.name = "record",
	.summary = "record a target into a capture file",
	.run = run_record,
};
REGISTER(commands, record_command);
