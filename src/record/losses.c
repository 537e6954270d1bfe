/* Everything that a capture lacks, with its cure. */
#include <inttypes.h>

#include "base/units.h"
#include "record/state.h"

static const char *const kernel_losses[KERNEL_LOSS_COUNT][2] = {
	[LOSS_RING_FULL] = { "the ring buffer was full", "raise --ring-size or --threshold" },
	[LOSS_LEDGER_RING_FULL] = { "threads exited faster than their ledgers were read",
				    "raise --ring-size" },
	[LOSS_NO_STORAGE] = { "the kernel could not store a thread's ledger; it is traced up to 1 "
			      "s late",
			      "free some memory" },
	[LOSS_NO_RESUME] = { "the kernel skipped the hook that takes a wait's stack",
			     "stop other tracers, or try another --resume-hook" },
	[LOSS_NEW_CPU] = { "the machine has more than twice the CPUs that it had at the start",
			   "start wallprof again" },
};

void losses_write(struct recorder *recorder, uint64_t now_ns)
{
	struct window *window = recorder->window;
	const volatile struct loss_counter *counters = tracer_losses(recorder->tracer);

	for (int cause = 0; cause < KERNEL_LOSS_COUNT; cause++) {
		struct loss_counter now = counters[cause];
		struct loss_counter *before = &recorder->reported[cause];

		if (now.events == before->events)
			continue;
		window_add_loss(window, now_ns,
				(struct amount){ now.events - before->events, now.ns - before->ns },
				kernel_losses[cause][0], kernel_losses[cause][1]);
		*before = now;
	}
	window_add_loss(window, now_ns,
			(struct amount){ unwinder_take_lost(recorder->unwinder), 0 },
			"changes of memory mappings came faster than they were read",
			"give wallprof more CPU, with nice");
	for (char *note; (note = unwinder_take_note(recorder->unwinder)); free(note))
		window_add_note(window, "%s", note);
}

/* The time of such events is kept, so they are no loss; but the user should know the cure. */
static void explain_stacks(struct window *window, struct amount tally, const char *what)
{
	if (tally.count)
		window_add_note(
			window, "%" PRIu64 " of %" PRIu64 " stacks (%s) are [truncated]: %s",
			tally.count, window->event_count, format_duration(tally.ns).text, what);
}

void losses_explain(struct recorder *recorder)
{
	struct window *window = recorder->window;
	_cleanup_free_ char *too_large = xasprintf("they are larger than %s; raise --stack-size",
						   format_size(recorder->options.stack_size).text);
	bool at_sys_exit = strcmp(window->info.resume_hook, resume_hook_name(RESUME_SYS_EXIT)) == 0;

	explain_stacks(window, window->cut[STACK_PAST_COPY], too_large);
	explain_stacks(window, window->cut[STACK_TOO_DEEP], "they have too many frames");
	explain_stacks(window, window->cut[STACK_NO_RULE],
		       "some code has neither unwind tables nor frame pointers");
	explain_stacks(window, window->unread,
		       at_sys_exit ? "the sys_exit hook sees no stack in a page fault or a "
				     "preemption; see `wallprof doctor`"
				   : "their memory could not be read; see `wallprof doctor`");
	if (recorder->no_perf_events)
		window_add_note(window, "%s; %s", recorder->no_perf_events->message,
				recorder->no_perf_events->hint);
	if (recorder->pace.most_stretch_shift)
		window_add_note(window,
				"%s, so waits under 1 ms were sampled up to %u times "
				"as sparsely; --threshold 1ms prevents that, at a higher cost",
				recorder->pace.cpus_were_busy
					? "the CPUs were busy"
					: "an interpreter's lock was contended",
				1U << recorder->pace.most_stretch_shift);
	if (recorder->follower.reached_limit)
		window_add_note(window,
				"only the first %d wakers outside the target were followed; add "
				"their processes to the target",
				MAX_FOLLOWED);
	if (!window->all_targets)
		window_add_note(window, "no thread matched %s", recorder->target_text);
}
