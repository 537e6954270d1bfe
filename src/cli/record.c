/* wallprof record */
#include <inttypes.h>

#include "cli/common/record_options.h"
#include "render/message.h"

static struct error *record_main(struct command_line *line)
{
	_cleanup_(record_options_deinit) struct record_options options = {};
	_cleanup_(session_deinit) struct session session = {};

	record_options_add(line, &options, "1ms");
	TRY(options_parse(line, NULL));
	TRY(record_options_finish(&options));
	if (!options.session.path)
		return error_hint(error_usage("record needs a file to write"), "add -o FILE");
	TRY(record_with_progress(&session, &options, NULL));
	if (session.progress.lost_events)
		message_warning("%" PRIu64 " events were lost; the report says why, and the cure",
				session.progress.lost_events);
	message_note("wrote %s; read it with `wallprof report %s`", session.path, session.path);
	line->status = record_exit_status(&session);
	return NULL;
}
REGISTER_COMMAND(
	record, "record a target into a capture file", .usage = "TARGET [-d SECONDS] -o FILE",
	.about = "Records where the target's wall-clock time goes, for `wallprof report`.\n",
	.examples = "  sudo wallprof record -p 4121 -d 30 -o slow.wallprof\n"
		    "  sudo wallprof record -o build.wallprof -- make -j8\n");
