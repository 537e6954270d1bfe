#include "bcc/stack_tool.h"

#include <ctype.h>

#include "profile/profile.h"
#include "record/session.h"
#include "render/message.h"

struct start {
	struct stack_tool *tool;
	const char *heading;
};

char *stack_tool_subject(const struct stack_tool *tool)
{
	const struct target *target = &tool->tool.target;

	if (target->mode == TARGET_ALL)
		return xasprintf("%s threads", tool->only_user_threads     ? "user"
					       : tool->only_kernel_threads ? "kernel"
									   : "all");

	char *subject = target_describe(target);

	for (char *at = subject; target->ids.count && !target->containers.list && *at; at++)
		*at = (char)toupper(*at);
	return subject;
}

const char *stack_tool_stacks(const struct stack_tool *tool)
{
	return tool->style.only_user     ? "user"
	       : tool->style.only_kernel ? "kernel"
					 : "user + kernel";
}

static void announce(void *context, const char *target, size_t threads)
{
	const struct start *start = context;
	struct tool *tool = &start->tool->tool;

	(void)threads;
	if (start->tool->on_start)
		start->tool->on_start(start->tool);
	if (start->tool->style.folded || tool->json)
		message_note("%s is tracing %s", tool->name, target);
	else if (tool->duration_ns)
		printf("%s for %g secs.\n", start->heading, (double)tool->duration_ns / NS_PER_S);
	else
		printf("%s... Hit Ctrl-C to end.\n", start->heading);
	fflush(stdout);
}

struct error *stack_tool_record(struct stack_tool *tool, const char *heading, struct capture **out)
{
	_cleanup_(session_deinit) struct session session = {};
	struct session_options options = {
		.recorder = tool->recorder,
		.duration_ns = tool->tool.duration_ns,
		.on_start = announce,
		.context = &(struct start){ tool, heading },
	};

	options.recorder.target = &tool->tool.target;
	/* BCC leaves no wait out, so these tools sample no less on busy CPUs. */
	options.recorder.always_dense = true;
	options.recorder.no_follow = options.recorder.no_source_lines = true;
	options.recorder.no_sockets = true;
	options.recorder.all_waker_stacks = true;
	TRY(session_record(&session, &options, out));

	const struct capture *capture = *out;
	_cleanup_free_ char *losses = profile_loss_note(capture);

	tool->tool.elapsed_ns = capture->info.window_ns;
	vec_for_each(loss, &capture->losses)
		tool->tool.lost += loss->events;
	if (losses)
		message_warning("%s", losses);
	for (size_t id = 1; id < capture->notes.count; id++)
		message_warning("%s", capture->notes.items[id].text);
	return NULL;
}

bool stack_tool_wants(const struct stack_tool *tool, const struct capture *capture,
		      const struct capture_event *event)
{
	const struct capture_thread *thread = &capture->threads.items[event->thread];

	return event->thread && thread->role == THREAD_TARGET &&
	       !(thread->kernel_thread ? tool->only_user_threads : tool->only_kernel_threads);
}
