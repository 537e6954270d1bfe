/* Taking on new threads, and the iterator's view of those that are traced. */
#pragma once

#include "bpf/recorder/records.h"

#define MAX_COPY_TRIES 32
#define SEEN_PROCESSES 512

/* The keys of the wakers that user space has chosen to follow. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_FOLLOWED);
	__type(key, __u64);
	__type(value, __u8);
} followed_keys SEC(".maps");

/* The programs that take on threads. One may preempt another, but none preempts itself. */
enum adopter {
	BY_SNAPSHOT,
	BY_FORK,
	BY_EXEC,
	BY_CGROUP,
	ADOPTER_COUNT,
};

/* A chain of calls has 512 bytes of stack in all, so what is large is built in these two. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, ADOPTER_COUNT);
	__type(key, __u32);
	__type(value, struct traced_thread);
} initial_threads SEC(".maps");

static struct ledger_record snapshot_record;

static __always_inline enum thread_state observed_state(const struct task_struct *task,
							struct quota_mark *mark)
{
	if (BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu))
		return STATE_RUNNING;
	if (task_state(task) & ~TASK_WAKING)
		return STATE_BLOCKED;
	return quota_mark(mark, task);
}

/* Starts the task's ledger, or raises its role. Returns NULL if nothing changed. */
static __noinline struct traced_thread *adopt(struct task_struct *task, enum task_role role,
					      enum adopter adopter)
{
	struct traced_thread *thread = traced(task);

	if (role == ROLE_TARGET && !control.target_marks[target_mark(task)])
		control.target_marks[target_mark(task)] = true;
	if (thread) {
		if (thread->identity.role >= role)
			return NULL;
		thread->identity.role = role;
		return thread;
	}

	/* The hooks see the storage as soon as it exists, so it is born complete. */
	struct traced_thread *initial = bpf_map_lookup_elem(&initial_threads, &adopter);
	__u64 now_ns = bpf_ktime_get_ns();
	bool newborn = adopter == BY_FORK;

	if (!initial)
		return NULL;
	__builtin_memset(initial, 0, sizeof(*initial));
	ledger_begin(&initial->ledger, now_ns);
	initial->ledger.clipped = !newborn;
	initial->ledger.state = newborn ? STATE_RUNNABLE : observed_state(task, &initial->quota);
	sampler_draw(&initial->blocked_sampler, settings.threshold_ns, random_bits());
	sampler_draw(&initial->queued_sampler, settings.threshold_ns, random_bits());
	initial->sample_number = random_bits();
	identify(&initial->identity, task, NULL);
	initial->identity.role = role;
	thread = bpf_task_storage_get(&traced_threads, task, initial,
				      BPF_LOCAL_STORAGE_GET_F_CREATE);
	if (!thread) {
		count_loss(LOSS_NO_STORAGE, 1, 0);
		return NULL;
	}
	__sync_fetch_and_add(&live_threads, 1);
	if (newborn)
		return thread;

	/* The task may have moved on between our look at it and the storage's birth. */
	enum thread_state state = observed_state(task, &initial->quota);

	if (state != initial->ledger.state && thread->ledger.open.end_ns == now_ns)
		thread->ledger.state = state;
	return thread;
}

/* What one pass has found of a process holds for all of its threads that are in the same cgroups.
 */
static struct seen_process {
	__u64 pass, key, service;
	bool is_target;
} seen_processes[SEEN_PROCESSES];

static __always_inline bool is_target_in_pass(const struct task_struct *task, __u64 pass)
{
	struct seen_process *seen = &seen_processes[(__u32)task->tgid % SEEN_PROCESSES];
	__u64 key = make_task_key(task->group_leader->start_time, task->tgid);
	__u64 service = as_number(task->cgroups);

	if (target_filter.mode == TARGET_TIDS || seen->pass != pass || seen->key != key ||
	    seen->service != service)
		*seen = (struct seen_process){ pass, key, service,
					       task_is_target(as_number(task)) };
	return seen->is_target;
}

/* It runs for every thread of the host, each second. */
static __always_inline enum task_role wanted_role(const struct task_struct *task, __u64 pass)
{
	__u64 key = make_task_key(task->start_time, task->pid);

	if (task->exit_state)
		return ROLE_UNTRACED;
	/* A command is taken on at its exec, and its descendants at their birth. */
	if (target_filter.mode != TARGET_COMMAND && is_target_in_pass(task, pass))
		return ROLE_TARGET;
	return bpf_map_lookup_elem(&followed_keys, &key) ? ROLE_FOLLOWED : ROLE_UNTRACED;
}

/* The hooks on other CPUs go on changing the ledger; a copy that adds up is not torn. */
static __always_inline void copy_ledger(struct ledger *copy, const struct traced_thread *thread)
{
	for (int i = 0; i < MAX_COPY_TRIES; i++) {
		bpf_probe_read_kernel(copy, sizeof(*copy), &thread->ledger);
		if (period_adds_up(&copy->open))
			break;
	}
}

/* What catch_up() would do, on a copy. Returns the interval that the cut goes through, if any. */
static __always_inline struct span catch_up_copy(struct ledger *copy,
						 const struct task_struct *task,
						 const struct traced_thread *thread, __u64 now_ns,
						 struct period *closed)
{
	if (copy->state == STATE_BLOCKED && thread->woken_early && !task_state(task))
		copy->state = STATE_RUNNABLE;
	ledger_skip_to(copy, control.start_ns);
	if (copy->open.start_ns < control.cut_ns && now_ns >= control.cut_ns)
		return cut_through(copy, control.cut_ns, closed);
	return (struct span){};
}

/* Writes the ledger as it would stand if the thread made a transition now, and changes nothing. */
static __noinline void write_ledger(struct seq_file *out, const struct task_struct *task,
				    const struct traced_thread *thread)
{
	struct ledger_record *record = &snapshot_record;
	struct ledger ledger;

	copy_ledger(&ledger, thread);

	__u64 now_ns = bpf_ktime_get_ns();

	fill_ledger_record(record, task, thread, now_ns);
	catch_up_copy(&ledger, task, thread, now_ns, &record->closed);
	ledger_charge(&ledger, ledger.state, now_ns);
	record->open = ledger.open;
	bpf_seq_write(out, record, sizeof(*record));
}

static __always_inline struct span span_at_cut(const struct task_struct *task,
					       const struct traced_thread *thread)
{
	struct ledger ledger;

	copy_ledger(&ledger, thread);
	return catch_up_copy(&ledger, task, thread, bpf_ktime_get_ns(), &snapshot_record.closed);
}

/* Writes what a thread that is off the CPU has not sent. User space copies its stack. */
static __noinline void write_open_wait(struct seq_file *out, struct task_struct *task,
				       const struct traced_thread *thread, struct span *cut_span)
{
	__u32 slot = ITERATOR_SLOT;
	struct stack_record *record =
		begin_record(slot, RECORD_WAIT, task, thread, bpf_ktime_get_ns());

	if (!record)
		return;
	copy_spans(record, thread);

	__u64 index = record->span_count;

	barrier_var(index);
	if (cut_span->weight_ns && index < MAX_SPANS) {
		describe_span(cut_span, thread, task);
		record->spans[index] = *cut_span;
		record->span_count++;
	}
	take_task_stack(record, task);
	if (!add_awaited_without_call(slot, as_number(task)))
		add_awaited_file(record, slot, task, false);
	if (has_span_in(record, STATE_THROTTLED))
		add_quota(slot, as_number(task), thread->quota.group);

	__u64 size = record->header.size;

	barrier_var(size);
	if (size <= sizeof(*record) + RECORD_EXTRA_SIZE)
		bpf_seq_write(out, record, size);
}
