/* Puts the recorder's records together. */
#pragma once

#include "bpf/recorder/interrupts.h"
#include "bpf/recorder/spans.h"
#include "bpf/recorder/stack_rings.h"
#include "bpf/recorder/user_stack.h"

/* Apart from the stacks' ring, so that a lost stack never costs a ledger. */
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} ledger_ring SEC(".maps");

/* What a switch leaves for the resume hook on its CPU. */
struct last_switch {
	__u64 finished; /* switch_number() of the last thread for which it left nothing to do */
	struct identity previous; /* who had the CPU before a thread with chosen waits */
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct last_switch);
} last_switches SEC(".maps");

static __always_inline struct last_switch *last_switch(void)
{
	__u32 zero = 0;

	return bpf_map_lookup_elem(&last_switches, &zero);
}

static __always_inline void fill_ledger_record(struct ledger_record *record,
					       const struct task_struct *task,
					       const struct traced_thread *thread, __u64 now_ns)
{

	*record = (struct ledger_record){
		.header = { .type = RECORD_LEDGER, .size = sizeof(*record), .time_ns = now_ns },
		.closed = thread->closed,
		.open = thread->ledger.open,
		.join_address = (__u64)BPF_CORE_READ(task, clear_child_tid),
		.exited = thread->exited,
		.used_sockets = thread->work.used_sockets,
	};
	identify(&record->header.thread, task, thread);
}

static __noinline void send_ledger(const struct task_struct *task,
				   const struct traced_thread *thread, __u64 now_ns)
{
	struct ledger_record *record = bpf_ringbuf_reserve(&ledger_ring, sizeof(*record), 0);

	if (!record) {
		/* A birth is made up for by the next snapshot. */
		if (thread->exited)
			count_loss(LOSS_LEDGER_RING_FULL, 1,
				   thread->ledger.open.end_ns - thread->ledger.open.start_ns);
		return;
	}
	fill_ledger_record(record, task, thread, now_ns);

	bool filling =
		bpf_ringbuf_query(&ledger_ring, BPF_RB_AVAIL_DATA) > settings.ledger_ring_size / 8;

	bpf_ringbuf_submit(record, filling ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}

static __always_inline struct stack_record *begin_record(__u32 slot, enum record_type type,
							 struct task_struct *task,
							 const struct traced_thread *thread,
							 __u64 now_ns)
{
	struct stack_record *record = record_in(slot);

	if (!record) {
		/* A wait that is not sent is counted, with its time, at the thread's next switch.
		 */
		if (type != RECORD_WAIT)
			count_loss(LOSS_NEW_CPU, 1, 0);
		return NULL;
	}
	/* A failed read zeroes its destination, with far less code than a memset. */
	bpf_probe_read_kernel(record, sizeof(*record), NULL);
	record->header.type = type;
	record->header.size = sizeof(*record);
	record->header.time_ns = now_ns;
	record->cpu = bpf_get_smp_processor_id();
	record->least_shift = control.threshold_shift;
	identify(&record->header.thread, task, thread);
	add_registers(record, task);
	return record;
}

/* The kernel stack is the first thing after the record. `size` is what its helper returned. */
#define KERNEL_STACK(record) (record) + 1, MAX_KERNEL_DEPTH * sizeof(__u64), 0

static __always_inline void took_kernel_stack(struct stack_record *record, long size)
{
	record->kernel_size = size > 0 ? size : 0;
	record_grow(record, record->kernel_size);
}

static __always_inline bool has_span_in(const struct stack_record *record, enum thread_state state)
{
	__u32 states = 0;

	for (__u32 i = 0; i < MAX_SPANS; i++)
		states |= (__u32)(i < record->span_count) << (record->spans[i].state % STATE_COUNT);
	return states >> state & 1;
}

/*
 * The stack of a task other than the current one lacks the scheduler's functions, and the kernel
 * counts those of its locks among them. The call before the leaf's return address names the first.
 */
static __always_inline void take_task_stack(struct stack_record *record, struct task_struct *task)
{
	struct arch_call call = {};

	took_kernel_stack(record, bpf_get_task_stack(task, KERNEL_STACK(record)));
	if (!record->kernel_size || !has_span_in(record, STATE_BLOCKED))
		return;

	__u64 return_address = *(__u64 *)(record + 1);

	bpf_probe_read_kernel(&call, sizeof(call), (void *)(return_address - sizeof(call)));
	if (ARCH_IS_DIRECT_CALL(call))
		record->sched_function = return_address + ARCH_CALL_DISTANCE(call);
}

/* Describes a wait that no system call's arguments explain. Returns whether it is one. */
__noinline int add_awaited_without_call(__u32 slot, __u64 task)
{
	struct stack_record *record = record_in(slot);
	__u32 flags = 0;

	if (!record)
		return false;
	for (__u32 i = 0; i < MAX_SPANS; i++)
		flags |= i < record->span_count ? record->spans[i].flags : 0;
	if (flags & SPAN_FROZEN)
		add_frozen_cgroup(slot, task, flags);
	else if (record->flags & STACK_IO_WORKER)
		add_file(slot, task, (__u64)worker_file(record, (const void *)task));
	else
		return false;
	return true;
}

/* A sleep that begins this soon after a lock was refused is the wait for that lock. */
#define BACK_OFF_NS 2000000

static __always_inline void copy_spans(struct stack_record *record,
				       const struct traced_thread *thread)
{
	if (thread->spans[0].start_ns - thread->refused_ns < BACK_OFF_NS)
		record->refused_fd = thread->refused_fd + 1;
	record->own_shift = thread->threshold_shift;
	record->span_count = thread->span_count;
	barrier();
	__builtin_memcpy(record->spans, thread->spans, sizeof(record->spans));
}

/* Moves the thread's chosen spans into a record for the CPU that it is resuming on. */
static __always_inline void take_spans(struct stack_record *record, struct traced_thread *thread)
{
	const struct last_switch *last = last_switch();

	copy_spans(record, thread);
	if (last)
		record->other = last->previous;
	thread->owes_fault = ARCH_SYSCALL(record->regs) < 0 && has_span_in(record, STATE_BLOCKED);
}

/* The thread is current. Its user stack is that of its wait, and with `ctx` its kernel stack too.
 */
static __noinline void send_wait(void *ctx, struct task_struct *task, struct traced_thread *thread)
{
	__u32 slot = cpu_slot(SLOT_RESUME);
	struct stack_record *record =
		begin_record(slot, RECORD_WAIT, task, thread, thread->ledger.open.end_ns);

	if (!record)
		return;
	take_spans(record, thread);
	if (ctx)
		took_kernel_stack(record, bpf_get_stack(ctx, KERNEL_STACK(record)));
	if (has_span_in(record, STATE_BLOCKED) && !add_awaited_without_call(slot, as_number(task)))
		add_awaited_file(record, slot, task, true);
	if (has_span_in(record, STATE_THROTTLED))
		add_quota(slot, as_number(task), thread->quota.group);
	add_user_stack(slot);
	record_send(slot);
	thread->span_count = 0;
}

/*
 * Without a hook in the scheduler's return path: all but the user side is taken at the switch. The
 * user stack stays as it is until the system call returns, but a fault or an interrupt has no hook.
 */
static __noinline void send_wait_at_switch(struct task_struct *task, struct traced_thread *thread)
{
	__u32 slot = cpu_slot(SLOT_SCHEDULER);
	struct stack_record *record =
		begin_record(slot, RECORD_WAIT, task, thread, thread->ledger.open.end_ns);

	if (!record)
		return;
	take_spans(record, thread);
	take_task_stack(record, task);
	add_awaited_without_call(slot, as_number(task));
	if (has_span_in(record, STATE_THROTTLED))
		add_quota(slot, as_number(task), thread->quota.group);
	record->stack_size = 0;
	if ((record->flags & STACK_HAS_REGS) && ARCH_SYSCALL(record->regs) >= 0) {
		record->flags |= STACK_USER_FOLLOWS;
		thread->owes_user_stack = true;
	}
	record_send(slot);
	thread->span_count = 0;
}

static __noinline void send_user_stack(struct task_struct *task, struct traced_thread *thread)
{
	__u32 slot = cpu_slot(SLOT_RESUME);
	struct stack_record *record =
		begin_record(slot, RECORD_USER_STACK, task, thread, bpf_ktime_get_ns());

	thread->owes_user_stack = false;
	if (!record)
		return;
	add_awaited_file(record, slot, task, true);
	add_user_stack(slot);
	record_send(slot);
}

/* The current task may only have been interrupted: user space tells from its kernel stack. */
static __noinline void send_waker(void *ctx, const struct traced_thread *woken, __u64 now_ns)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const struct traced_thread *waker = traced(task);
	__u32 slot = cpu_slot(SLOT_SCHEDULER);

	/* A thread wakes itself with interrupts on, and it passes for blocked if a switch was
	 * missed. */
	if (waker == woken)
		return;

	struct stack_record *record = begin_record(slot, RECORD_WAKER, task, waker, now_ns);

	if (!record)
		return;
	record->other = woken->identity;
	took_kernel_stack(record, bpf_get_stack(ctx, KERNEL_STACK(record)));
	/* Nothing is read from a task outside our PID namespace, or from an interrupted bystander.
	 */
	if (record->header.thread.pid &&
	    (record->header.thread.role || !only_interrupted(ctx, task, record)))
		add_user_stack(slot);
	else
		record->stack_size = 0;
	record_send(slot);
}
