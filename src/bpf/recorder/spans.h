/* A traced thread's transitions: each moves its ledger on, and may choose the interval it ends. */
#pragma once

#include "bpf/recorder/freezer.h"
#include "bpf/recorder/shifts.h"

static __always_inline __u32 random_bits(void)
{
	return bpf_get_prandom_u32();
}

static __always_inline void describe_span(struct span *span, const struct traced_thread *thread,
					  const struct task_struct *task)
{
	if (span->state != STATE_BLOCKED) {
		span->flags |= thread->preempted ? SPAN_PREEMPTED : 0;
		return;
	}
	span->task_state = probed_task_state(task);
	span->flags |= frozen_flag(task, span->task_state);
	span->flags |= BPF_CORE_READ_BITFIELD_PROBED(task, in_iowait) ? SPAN_IO_WAIT : 0;
}

/*
 * What few transitions do is in functions that are not static. The verifier goes through those only
 * once, and the usual path stays short.
 */
__noinline int keep_span(struct traced_thread *thread, __u64 task, struct span *span)
{
	if (!thread || !span || settings.no_waits || span->start_ns >= control.stop_ns)
		return false;

	__u64 index = thread->span_count;

	if (index >= MAX_SPANS) {
		count_loss(LOSS_NO_RESUME, 1, span->weight_ns);
		return false;
	}
	describe_span(span, thread, (const void *)task);
	/* Older verifiers lose the bound of an index that was spilled before its check. */
	barrier_var(index);
	thread->spans[index % MAX_SPANS] = *span;
	barrier();
	thread->span_count = index + 1;
	return true;
}

/* Cuts the ledger. The span is the interval that the cut goes through; it weighs 0 if running. */
static __always_inline struct span cut_through(struct ledger *ledger, __u64 cut_ns,
					       struct period *closed)
{
	struct span span = {
		.start_ns = ledger->open.end_ns,
		.state = ledger->state,
		.flags = SPAN_CLIPPED_END | (ledger->clipped ? SPAN_CLIPPED_START : 0),
	};

	span.duration_ns = ledger_cut(ledger, cut_ns, closed);
	span.weight_ns = span.state == STATE_RUNNING ? 0 : span.duration_ns;
	return span;
}

__noinline int cross_boundaries(struct traced_thread *thread, __u64 task, __u64 now_ns)
{
	/* User space stores the start first, so a new cut never comes with an old start. */
	__u64 cut_ns = control.cut_ns;

	if (!thread)
		return 0;
	ledger_skip_to(&thread->ledger, control.start_ns);
	if (thread->ledger.open.start_ns >= cut_ns || now_ns < cut_ns)
		return 0;

	struct span span = cut_through(&thread->ledger, cut_ns, &thread->closed);

	return span.weight_ns && !control.collected && keep_span(thread, task, &span);
}

/* Comes first in every transition. */
static __always_inline void catch_up(struct traced_thread *thread, const struct task_struct *task,
				     __u64 now_ns)
{
	if (__builtin_expect(
		    thread->ledger.open.start_ns < control.start_ns || now_ns >= control.cut_ns, 0))
		cross_boundaries(thread, as_number(task), now_ns);
}

static __always_inline void enter_state(struct traced_thread *thread, enum thread_state state)
{
	thread->ledger.clipped = false;
	/* A waker on another CPU acts on the state, so all else must be stored before it. */
	barrier();
	thread->ledger.state = state;
}

static __always_inline struct sampler *sampler_of(struct traced_thread *thread,
						  enum thread_state state)
{
	return state == STATE_BLOCKED ? &thread->blocked_sampler : &thread->queued_sampler;
}

__noinline int weigh_wait(struct traced_thread *thread, __u64 task, __u32 state, __u64 wait_ns,
			  __u64 end_ns)
{
	if (!thread)
		return false;
	refresh_shifts(thread, (const void *)task);

	struct span span = {
		.start_ns = end_ns - wait_ns,
		.duration_ns = wait_ns,
		.weight_ns =
			sampler_weigh(sampler_of(thread, state), wait_ns, settings.threshold_ns,
				      thread->threshold_shift, thread->stretch_shift, random_bits),
		.state = state,
		.flags = thread->ledger.clipped ? SPAN_CLIPPED_START : 0,
	};

	return span.weight_ns && keep_span(thread, task, &span);
}

/* Counts the time up to end_ns as a wait in `state`. Returns whether the wait gets a record. */
static __always_inline bool end_wait(struct traced_thread *thread, const struct task_struct *task,
				     enum thread_state state, __u64 end_ns)
{
	__u64 wait_ns = ledger_charge(&thread->ledger, state, end_ns);

	if (__builtin_expect(thread->shifts_version == control.shifts_version &&
				     sampler_skip(sampler_of(thread, state), wait_ns,
						  settings.threshold_ns, thread->threshold_shift,
						  thread->stretch_shift),
			     1))
		return false;
	return weigh_wait(thread, as_number(task), state, wait_ns, end_ns);
}

static __always_inline void leave_cpu(struct traced_thread *thread, const struct task_struct *task,
				      bool runnable, __u64 now_ns)
{
	if (__builtin_expect(thread->span_count, 0)) {
		count_loss(LOSS_NO_RESUME, 1, span_weights(thread->spans, thread->span_count));
		thread->span_count = 0;
	}
	catch_up(thread, task, now_ns);
	ledger_charge(&thread->ledger, STATE_RUNNING, now_ns);
	thread->ledger.open.switches++;
	thread->preempted = runnable;
	enter_state(thread, runnable ? quota_mark(&thread->quota, task) : STATE_BLOCKED);
}

static __always_inline void take_cpu(struct traced_thread *thread, const struct task_struct *task,
				     __u64 now_ns)
{
	/* The wake-up came before the switch-out that it undoes, so the thread never was blocked.
	 */
	if (thread->ledger.state == STATE_BLOCKED && thread->woken_early) {
		thread->ledger.state = STATE_RUNNABLE;
		thread->quota.queue = thread->quota.earlier_ns = 0;
	}
	catch_up(thread, task, now_ns);

	__u32 state = thread->ledger.state;

	if (__builtin_expect(state == STATE_BLOCKED, 0)) {
		end_wait(thread, task, STATE_BLOCKED, now_ns);
	} else {
		__u64 since_ns = thread->ledger.open.end_ns;
		__u64 throttled_ns = quota_share_ns(&thread->quota, task, state == STATE_THROTTLED,
						    now_ns > since_ns ? now_ns - since_ns : 0);

		if (__builtin_expect(throttled_ns, 0)) {
			end_wait(thread, task, STATE_THROTTLED, since_ns + throttled_ns);
			thread->ledger.clipped = false;
		}
		end_wait(thread, task, STATE_RUNNABLE, now_ns);
	}
	thread->woken_early = false;
	enter_state(thread, STATE_RUNNING);
}
