#include "diagnose/advice.h"

#include "base/units.h"
#include "diagnose/call_path.h"
#include "model/classify.h"
#include "model/task_runtime.h"
#include "model/user_stack.h"

/* The first row that fits. OP_NONE fits any operation. */
static const struct {
	enum wait_kind kind;
	enum wait_operation operation;
	const char *text;
} advice[] = {
	{ KIND_CPU, OP_NONE,
	  "this is work, not waiting: see its callers with --kind cpu -o cpu.svg" },
	{ KIND_RUNQUEUE, OP_NONE,
	  "run fewer busy threads, or give them more CPUs (check the affinity and cpuset)" },
	{ KIND_THROTTLED, OP_NONE,
	  "raise or remove the cgroup's CPU quota, or size the thread pools to fit it" },
	{ KIND_LOCK, OP_SEMAPHORE, "give the semaphore more permits, or hold each for less time" },
	{ KIND_LOCK, OP_FILE_LOCK,
	  "hold the file lock for less time, or lock only the range that is needed" },
	{ KIND_LOCK, OP_KERNEL_LOCK,
	  "make fewer concurrent calls that need this kernel lock, or spread them over more files "
	  "or processes" },
	{ KIND_LOCK, OP_NONE, "hold the lock for less time, or shard it" },
	{ KIND_CONDITION, OP_NONE,
	  "speed up the thread that it waits for; if this is a pool, enlarge it or give items back "
	  "sooner" },
	{ KIND_DISK, OP_FSYNC,
	  "sync many writes at once, sync from a background thread, or use faster storage" },
	{ KIND_DISK, OP_READ,
	  "cache the data, read ahead or in larger blocks, or use faster storage" },
	{ KIND_DISK, OP_WRITE,
	  "buffer the writes and make them from a background thread, or use faster storage" },
	{ KIND_DISK, OP_METADATA,
	  "keep files open, and create, rename and delete fewer of them on this path" },
	{ KIND_DISK, OP_NONE, "check the device's latency and queue, and who else is using it" },
	{ KIND_NETWORK, OP_CONNECT,
	  "reuse connections, and check the peer's listen backlog and the route to it" },
	{ KIND_NETWORK, OP_WRITE,
	  "the peer or the link takes data too slowly: send less, or write without blocking" },
	{ KIND_NETWORK, OP_NONE,
	  "the peer is slow to answer: profile it, or cache, batch or overlap the calls" },
	{ KIND_PIPE, OP_WRITE,
	  "the pipe is full: speed up its reader, enlarge it with F_SETPIPE_SZ, or write from "
	  "another thread" },
	{ KIND_PIPE, OP_NONE, "the writer is slow: speed it up, or do other work meanwhile" },
	{ KIND_POLL, OP_NONE, "find which descriptor it waits for, and speed up the other end" },
	{ KIND_SLEEP, OP_NONE,
	  "wait for the event itself instead of sleeping, or shorten the delay" },
	{ KIND_FAULT, OP_RECLAIM, "memory is short: raise the limit, or use less" },
	{ KIND_FAULT, OP_NONE,
	  "pages come from disk: add memory, or bring them in early with madvise or mlock" },
	{ KIND_CHILD, OP_JOIN,
	  "speed up or balance the threads that it joins, or do other work meanwhile" },
	{ KIND_CHILD, OP_NONE,
	  "speed up the child, keep one running instead of starting many, or do not wait for it" },
	{ KIND_CHANNEL, OP_NONE, "speed up the other end, or give the channel more room" },
	{ KIND_GC, OP_NONE, "allocate less, or give the collector a larger heap" },
	{ KIND_DEADLOCK, OP_NONE,
	  "these threads will never go on: restart, and take the locks in one order everywhere" },
	{ KIND_FROZEN, OP_NONE,
	  "thaw the cgroup or its frozen parent, and find what froze it, such as docker pause or a "
	  "checkpoint" },
	{ KIND_OTHER, OP_STOPPED, "a signal or a debugger stopped it: find out which" },
};

/* What the function that releases the lock had called, or else the holder's innermost function. */
static const char *called_while_holding(const struct view *view, const struct chain_link *holder)
{
	const struct capture *capture = view->capture;
	const char *releasing = model_function(view->model, holder->wake_stack), *called = NULL;

	for (uint32_t stack = holder->user_stack; stack;
	     stack = capture->stacks.items[stack].parent) {
		const struct capture_frame *frame = stack_leaf(capture, stack);

		if (called && frame->name == releasing)
			return called;
		called = frame_is_named(frame) ? frame->name : called;
	}
	return model_function(view->model, holder->user_stack);
}

static const char *advice_on_holder(const struct view *view, const struct chain_link *holder,
				    struct arena *arena)
{
	_cleanup_free_ char *function = short_name(called_while_holding(view, holder));
	bool named = *function && *function != '[';

	switch (holder->kind) {
	case KIND_RUNQUEUE:
	case KIND_THROTTLED:
		return "the holder is kept from running: give it more CPU, or run fewer threads";
	case KIND_FROZEN:
		return "the holder is frozen: thaw its cgroup";
	case KIND_DEADLOCK:
		return "the holder is deadlocked: mend that first";
	case KIND_CPU:
		return named ? arena_printf(
				       arena,
				       "do less in %s while the lock is held, or shard the lock",
				       function)
			     : NULL;
	default:
		return named ? arena_printf(
				       arena,
				       "move %s out of the critical section, or shard the lock",
				       function)
			     : NULL;
	}
}

/* Linux delays an acknowledgement by 40 ms, and a peer that is at work meanwhile is not waiting. */
static bool smells_of_nagle(const struct view *view, const struct finding *finding)
{
	const struct capture_event *event = &view->capture->events.items[finding->event];
	const struct chain_link *peer = finding->chain.items;

	return finding->kind == KIND_NETWORK && finding->p50_ns >= 39 * NS_PER_MS &&
	       finding->p50_ns <= 48 * NS_PER_MS &&
	       view->capture->resources.items[event->resource].type == RESOURCE_TCP &&
	       (!finding->chain.count || !peer->state_known || peer->idle ||
		peer->kind == KIND_NETWORK);
}

static const char *advice_on_chain(const struct view *view, const struct finding *finding,
				   struct arena *arena)
{
	const struct chain_link *first = finding->chain.count ? finding->chain.items : NULL;

	if (smells_of_nagle(view, finding))
		return "waits of just over 40 ms suggest Nagle's algorithm meeting delayed ACKs: "
		       "set TCP_NODELAY at both ends, or send each message in one write; else "
		       "profile the peer";
	if (finding->task_count)
		return task_traits_of(view->capture, finding->thread)->advice[finding->kind];
	if (finding->kind == KIND_RUNQUEUE && !first)
		return "no visible thread had the CPU: look outside this PID namespace, at the "
		       "host of "
		       "a virtual machine, or at power saving";
	if (!first || !first->thread)
		return NULL;
	if (finding->kind == KIND_RUNQUEUE &&
	    view->capture->threads.items[first->thread].role != THREAD_TARGET)
		return "another program takes the CPU: move it, lower its priority, or add CPUs";
	if (finding->kind == KIND_LOCK &&
	    (finding->operation == OP_NONE || finding->operation == OP_RWLOCK) && !first->doubt)
		return advice_on_holder(view, first, arena);
	return NULL;
}

const char *advice_for(const struct view *view, const struct finding *finding, struct arena *arena)
{
	if (finding->idle)
		return "nothing, unless it should be working: then find what should have woken it";
	if (finding->reason == REASON_UNSURE && finding->kind != KIND_OTHER)
		return "see whether a request waits here; if none does, add an idle rule to a "
		       "preset";

	const struct capture_event *event = &view->capture->events.items[finding->event];
	const struct preset_rule *rule = kind_rule(view->model, event);
	const struct preset_rule *under = view->model->user[event->user_stack].under;

	/* Waiting for a CPU or for the interpreter is no call that could be made elsewhere. */
	if (under && under->advice && event->state != STATE_RUNNABLE &&
	    event->state != STATE_THROTTLED && !(rule && rule->pooled))
		return under->advice;

	const char *particular = rule && rule->kind == finding->kind && rule->advice
					 ? rule->advice
					 : advice_on_chain(view, finding, arena);

	for (size_t i = 0; !particular && i < ARRAY_SIZE(advice); i++)
		if (advice[i].kind == finding->kind &&
		    (advice[i].operation == OP_NONE || advice[i].operation == finding->operation))
			return advice[i].text;
	return particular ?: "see its kernel stack, with --format folded or in the HTML report";
}
