#include "bcc/probe_tool.h"

#include <sys/param.h>

#include "bcc/waiter.h"
#include "render/message.h"

#define READ_NS (50 * NS_PER_MS)

struct error *probe_tool_start(struct probe_tool *self, call_handler *handler)
{
	return prober_create(&(struct prober_options){ .spec = &self->spec,
						       .target = &self->tool.target,
						       .handler = handler,
						       .context = self },
			     &self->prober);
}

static void print_notes(struct probe_tool *self)
{
	for (char *note; (note = prober_take_note(self->prober)); free(note))
		message_warning("%s", note);
}

static void end_interval(struct probe_tool *self, uint64_t elapsed_ns)
{
	struct tool *tool = &self->tool;

	tool->elapsed_ns = elapsed_ns;
	tool->lost = prober_take_lost(self->prober);
	if (tool->lost)
		message_warning("lost %llu hits of the probes, which fired faster than they were "
				"read; hint: narrow the trace, or send the output to a file",
				(unsigned long long)tool->lost);
	if (tool->report)
		tool->report(tool, NULL);
	else if (tool->lost && tool->json)
		tool_print_json(json_pack("{sI}", "lost", (json_int_t)tool->lost));
}

struct error *probe_tool_trace(struct probe_tool *self)
{
	_cleanup_(waiter_deinit) struct waiter waiter = {};
	const struct tool *tool = &self->tool;
	uint64_t end_ns = tool->duration_ns ? tool->start_ns + tool->duration_ns : UINT64_MAX;
	uint64_t interval_ns = tool->report ? tool->interval_ns : NS_PER_S;
	uint64_t now_ns = tool->start_ns, reported_ns = now_ns;

	TRY(waiter_init(&waiter, &tool->target, prober_fd(self->prober)));
	for (uint64_t due_ns = interval_ns ? now_ns + interval_ns : UINT64_MAX;
	     !waiter.stopped && now_ns < end_ns && !fflush(stdout);) {
		print_notes(self);
		waiter_wait(&waiter, MIN(now_ns + READ_NS, MIN(due_ns, end_ns)));
		now_ns = clock_ns(CLOCK_MONOTONIC);
		prober_read(self->prober, end_ns);
		if (now_ns < due_ns || now_ns >= end_ns || waiter.stopped)
			continue;
		end_interval(self, now_ns - reported_ns);
		reported_ns = now_ns;
		due_ns += ((now_ns - due_ns) / interval_ns + 1) * interval_ns;
	}
	prober_read(self->prober, end_ns);
	end_interval(self, now_ns - reported_ns);
	if (fflush(stdout) || ferror(stdout))
		return error_from_errno("cannot write to standard output");
	prober_sum_up(self->prober, now_ns - tool->start_ns);
	print_notes(self);
	return NULL;
}

struct error *probe_tool_main(struct probe_tool *self, const struct command_option *options,
			      struct command_line *line)
{
	struct error *error = tool_main(&self->tool, options, line);

	prober_destroyp(&self->prober);
	spec_deinit(&self->spec);
	return error;
}
