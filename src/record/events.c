#include "record/events.h"

#include <linux/futex.h>
#include <sys/param.h>
#include <sys/syscall.h>

#include "record/futex_word.h"
#include "record/refused_locks.h"
#include "record/resources.h"
#include "record/stack_copy.h"
#include "record/stack_record.h"
#include "record/wake_source.h"
#include "trace/wait_calls.h"

enum {
	TASK_UNINTERRUPTIBLE = 0x2,
	TASK_NOLOAD = 0x400,
	MAX_HELD_EVENTS = 256
};

static void unwind(struct window *window, const struct observation *seen, struct unwound *out)
{
	const struct stack_record *record = seen->record;
	_cleanup_free_ uint8_t *whole =
		record->flags & STACK_SPARSE ? xmalloc(SPARSE_STACK_BYTES) : NULL;
	size_t size = whole ? stack_restore_blanks(record, seen->stack, whole) : seen->stack_size;

	unwind_user(window->unwinder,
		    &(struct user_snapshot){
			    .pid = (pid_t)record->header.thread.pid,
			    .tid = (pid_t)record->header.thread.tid,
			    .time_ns = record->header.time_ns,
			    .regs = (const uint64_t *)record->regs,
			    .stack = whole ?: seen->stack,
			    .stack_address = record->stack_address,
			    .stack_size = size,
		    },
		    out);
	if (whole)
		explicit_bzero(whole, size);
}

/* Returns the stack's id. `weight` is what to count against a stack that is not whole. */
static uint32_t add_user_stack(struct window *window, const struct observation *seen,
			       struct amount weight)
{
	const struct stack_record *record = seen->record;
	struct unwound stack;

	if (!(record->flags & STACK_HAS_REGS))
		return 0;
	unwind(window, seen, &stack);
	sources_call(window->sources, amend_stack, seen, &stack);

	/* A copy that ends below the limit held all of the stack that there is. */
	bool hit_limit =
		seen->stack_size + ARCH_RED_ZONE >= window->stack_size ||
		(record->flags & STACK_SPARSE && record->stack_extent > SPARSE_STACK_BYTES);
	enum stack_end end = stack.end == STACK_PAST_COPY && !hit_limit ? STACK_NO_RULE : stack.end;
	struct amount *tally =
		seen->stack_size || end == STACK_WHOLE ? &window->cut[end] : &window->unread;

	/* An exec gives up the old stack before it has a new one: no flag would cure that. */
	if (record_syscall(record) != SYS_execve && record_syscall(record) != SYS_execveat) {
		tally->count += weight.count;
		tally->ns += weight.ns;
	}
	return window_stack(window, &stack);
}

static void name_kernel_stack(struct window *window, const struct stack_record *record,
			      struct unwound *stack)
{
	/* Like a return address, the first is to lie past the start of its function. */
	uint64_t addresses[1 + MAX_KERNEL_DEPTH] = { record->sched_function + 1 };
	size_t depth = MIN(record->kernel_size / sizeof(uint64_t), MAX_KERNEL_DEPTH);
	bool restored = record->sched_function && depth < MAX_KERNEL_DEPTH;

	memcpy(addresses + restored, record_kernel_stack(record), depth * sizeof(uint64_t));
	unwind_kernel(window->unwinder, addresses, depth + restored, stack);
}

static uint16_t span_flags(const struct span *span)
{
	bool uninterruptible =
		(span->task_state & (TASK_UNINTERRUPTIBLE | TASK_NOLOAD)) == TASK_UNINTERRUPTIBLE;

	return (span->flags & SPAN_CLIPPED_START ? EVENT_CLIPPED_START : 0) |
	       (span->flags & SPAN_CLIPPED_END ? EVENT_CLIPPED_END : 0) |
	       (span->flags & SPAN_IO_WAIT ? EVENT_IO_WAIT : 0) |
	       (span->flags & SPAN_PREEMPTED ? EVENT_PREEMPTED : 0) |
	       (span->flags & SPAN_FROZEN ? EVENT_FROZEN : 0) |
	       (uninterruptible ? EVENT_UNINTERRUPTIBLE : 0);
}

static void describe_arguments(struct capture_event *event, const struct stack_record *record)
{
	const struct wait_call *call = wait_call(record_syscall(record));

	event->operation = record->uring_opcode ?: call_argument(record->regs, call->operation_at);
	if (call->awaited == AWAITS_FUTEX) {
		event->operation &= FUTEX_CMD_MASK;
		event->flags |= futex_word_flags(record);
	}
	if (call_argument(record->regs, call->timeout_pointer_at) ||
	    (call->timeout_ms_at && (int)call_argument(record->regs, call->timeout_ms_at) >= 0))
		event->flags |= EVENT_TIMEOUT;
	if (record->flags & STACK_POLL_WRITES)
		event->flags |= EVENT_WRITING;
	if (record->flags & STACK_IO_WORKER)
		event->flags |= EVENT_IO_WORKER;
	if (record->flags & STACK_URING_STORAGE)
		event->flags |= EVENT_URING_STORAGE;
}

/* Whoever killed the thread did not end what it was waiting for. */
static void describe_killed(const struct window *window, const struct stack_record *record,
			    struct capture_event *event)
{
	event->flags |= EVENT_CLIPPED_END;
	event->wake_source = WAKE_UNKNOWN;
	event->waker = event->waker_user_stack = event->waker_kernel_stack = 0;
	if (!record->mutex_owner)
		return;
	map_for_each(entry, &window->threads) {
		const struct window_thread *owner = entry->pointer;

		if (owner->identity.process_key == record->header.thread.process_key &&
		    owner->identity.inner_tid == record->mutex_owner)
			event->holder = owner->id;
	}
}

static void describe_blocked(struct window *window, struct window_thread *thread,
			     const struct stack_record *record, struct capture_event *event)
{
	const struct pending_wake *wake = &thread->wake;
	bool woken = wake->time_ns == window->start_ns + event->start_ns + event->duration_ns;

	describe_arguments(event, record);
	if (event->flags & EVENT_FROZEN)
		event->resource = resource_of_freezer(window, record);
	else
		event->resource = resource_of_file(window, record, woken ? wake->unix_peer_pid : 0)
					  ?: resource_of_arguments(window, thread, record);
	if (!woken)
		return;
	event->wake_source = wake->source;
	event->waker = wake->thread;
	event->waker_user_stack = wake->user_stack;
	event->waker_kernel_stack = wake->kernel_stack;
}

/* The type of the record that will complete the event, or RECORD_WAIT if it is complete. */
static enum record_type awaited_record(const struct stack_record *record,
				       const struct capture_event *event)
{
	if (record->flags & STACK_USER_FOLLOWS)
		return RECORD_USER_STACK;
	if (event->state == STATE_BLOCKED && (record->flags & STACK_HAS_REGS) && !event->call)
		return RECORD_FAULT;
	return RECORD_WAIT;
}

static bool held_at_same_place(const struct held_events *held, const struct stack_record *record)
{
	return held->pc == record->regs[ARCH_REG_PC] && held->sp == record->regs[ARCH_REG_SP];
}

static void add_or_hold(struct window *window, struct window_thread *thread,
			const struct stack_record *record, const struct capture_event *event)
{
	enum record_type awaits = awaited_record(record, event);
	struct held_events *held = &thread->held;

	if (awaits == RECORD_WAIT) {
		window_add_event(window, event);
		return;
	}
	if (held->awaits != awaits || !held_at_same_place(held, record) ||
	    held->events.count == MAX_HELD_EVENTS)
		threads_release_held(window, thread);
	held->awaits = awaits;
	held->pc = record->regs[ARCH_REG_PC];
	held->sp = record->regs[ARCH_REG_SP];
	vec_push(&held->events, *event);
}

static bool is_new_span(const struct window *window, const struct stack_record *record,
			const struct span *span)
{
	if (!window_holds(window, span->start_ns))
		return false;

	const struct window_thread *thread =
		map_pointer(&window->threads, record->header.thread.key);

	/* A wait that a cut goes through can come both from the iterator and from the resume hook.
	 */
	return !thread || span->state == STATE_RUNNING ||
	       span->start_ns >= thread->recorded_until_ns;
}

static void add_span(struct window *window, struct window_thread *thread,
		     const struct observation *seen, const struct span *span,
		     struct capture_event event)
{
	const struct stack_record *record = seen->record;

	event.start_ns = span->start_ns - window->start_ns;
	event.duration_ns = span->duration_ns;
	event.weight_ns = span->weight_ns;
	event.state = span->state;
	event.task_state = span->task_state;
	event.flags = span_flags(span);
	if (span->state == STATE_BLOCKED)
		describe_blocked(window, thread, record, &event);
	if (span->state == STATE_BLOCKED && (span->flags & SPAN_CLIPPED_END))
		event.holder = seen->holder;
	if (span->state == STATE_BLOCKED && record->refused_fd && event.resource &&
	    wait_call(record_syscall(record))->descriptor == DESCRIPTOR_REFUSED)
		event.holder = refused_lock_holder(window, record);
	if (span->state == STATE_BLOCKED && (record->flags & STACK_KILLED))
		describe_killed(window, record, &event);
	if (span->state == STATE_THROTTLED)
		event.resource = resource_of_quota(window, record);
	if (span->state == STATE_RUNNABLE)
		event.holder = threads_mention(window, &record->other, record->header.time_ns);
	if (span->state != STATE_RUNNING)
		thread->recorded_until_ns = span->start_ns + span->duration_ns;
	sources_call(window->sources, amend_event, window, seen, &event);
	add_or_hold(window, thread, record, &event);
}

void events_add_spans(struct window *window, const struct observation *seen)
{
	const struct stack_record *record = seen->record;
	const struct span *spans[MAX_SPANS];
	struct amount weight = {};
	struct unwound kernel_stack;

	for (size_t i = 0; i < record->span_count && i < MAX_SPANS; i++) {
		if (is_new_span(window, record, &record->spans[i])) {
			spans[weight.count++] = &record->spans[i];
			weight.ns += record->spans[i].weight_ns;
		}
	}
	if (!weight.count)
		return;

	struct window_thread *thread = threads_get(window, &record->header);

	name_kernel_stack(window, record, &kernel_stack);

	/* While the user stack is still to come, its leaf stands in for it. */
	struct capture_event common = {
		.thread = thread->id,
		.user_stack = add_user_stack(window, seen,
					     record->flags & STACK_USER_FOLLOWS ? (struct amount){}
										: weight),
		.kernel_stack = window_stack(window, &kernel_stack),
		.call = window_call(window, record_syscall(record)),
		.cpu = record->cpu,
	};

	for (size_t i = 0; i < weight.count; i++)
		add_span(window, thread, seen, spans[i], common);
}

void events_complete_held(struct window *window, const struct observation *seen)
{
	const struct stack_record *record = seen->record;
	struct window_thread *thread = map_pointer(&window->threads, record->header.thread.key);
	enum record_type brings =
		record->header.type == RECORD_FAULT ? RECORD_FAULT : RECORD_USER_STACK;

	if (!thread || !thread->held.events.count || thread->held.awaits != brings)
		return;
	/* An exec or a signal's return leaves the thread with other registers. */
	if (held_at_same_place(&thread->held, record)) {
		struct amount weight = { .count = thread->held.events.count };

		vec_for_each(event, &thread->held.events)
			weight.ns += event->weight_ns;

		uint32_t stack =
			brings == RECORD_USER_STACK ? add_user_stack(window, seen, weight) : 0;
		uint32_t file = resource_of_file(window, record, thread->wake.unix_peer_pid);

		vec_for_each(event, &thread->held.events) {
			event->user_stack = stack ?: event->user_stack;
			if (event->state == STATE_BLOCKED && file &&
			    !(event->flags & EVENT_FROZEN)) {
				event->resource = file;
				describe_arguments(event, record);
			}
			if (event->state == STATE_BLOCKED && (record->flags & STACK_KILLED))
				describe_killed(window, record, event);
		}
	}
	threads_release_held(window, thread);
}

enum wake_source events_add_waker(struct window *window, const struct observation *seen)
{
	const struct stack_record *record = seen->record;
	const struct identity *waker = &record->header.thread;
	struct pending_wake wake = { .time_ns = record->header.time_ns };
	struct unwound kernel_stack;

	name_kernel_stack(window, record, &kernel_stack);
	wake.source = wake_source_of(&kernel_stack, waker->idle_task);
	wake.kernel_stack = window_stack(window, &kernel_stack);
	if (wake.source == WAKE_THREAD && waker->pid) {
		wake.thread = threads_mention(window, waker, wake.time_ns);
		if (waker->role == ROLE_TARGET || !window->no_outside_stacks)
			wake.user_stack = add_user_stack(window, seen, (struct amount){});
		wake.unix_peer_pid = wake_is_from_unix_socket(&kernel_stack) ? waker->pid : 0;
	}
	threads_get_woken(window, &record->other, wake.time_ns)->wake = wake;
	return wake.source;
}
