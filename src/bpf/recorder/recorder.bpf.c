/* The recorder's hooks. docs/architecture.md says how they work together. */
#include "bpf/recorder/snapshot.h"

char program_license[] SEC("license") = "Dual MIT/GPL";

/* The chosen waits of the next thread go out when it resumes; by then `prev` may be gone. */
static __noinline void note_previous(struct task_struct *prev, const struct traced_thread *leaving)
{
	struct last_switch *last = last_switch();

	if (!last)
		return;
	last->previous = (struct identity){};
	if (prev->pid)
		identify(&last->previous, prev, leaving);
}

/* Names a task's time on a CPU: the kernel's counts rise only as it leaves. */
static __always_inline __u64 switch_number(const struct task_struct *task)
{
	return (task->nvcsw + task->nivcsw) << 32 | (__u32)task->pid;
}

/* Spares the resume hook its lookup of the thread, which is most of its cost. */
static __always_inline void finish_switch(const struct task_struct *next)
{
	struct last_switch *last = last_switch();

	if (last)
		last->finished = switch_number(next);
}

/* Some kernels skip our program at a switch now and then. The wait must not pass for running. */
static __noinline void make_up_for_switch(struct traced_thread *thread, struct task_struct *task,
					  __u64 when_ns)
{
	struct last_switch *last = last_switch();

	if (last)
		last->previous = (struct identity){};
	take_cpu(thread, task, when_ns);
}

/* With sys_exit it shows only later. The scheduler's own clock knows how long the thread has run.
 */
static __always_inline void notice_missed_switch(struct traced_thread *thread,
						 struct task_struct *task, __u64 now_ns)
{
	if (thread->ledger.state == STATE_RUNNING)
		return;

	/* Only the fair class keeps the second of these. */
	__u64 ran_ns = task->se.sum_exec_runtime - task->se.prev_sum_exec_runtime;

	make_up_for_switch(thread, task,
			   ran_ns < now_ns - thread->ledger.open.end_ns ? now_ns - ran_ns : now_ns);
}

static __always_inline bool is_in_call(struct task_struct *task)
{
	int number = -1;

	bpf_probe_read_kernel(&number, sizeof(number),
			      (const __u64 *)bpf_task_pt_regs(task) + ARCH_REG_SYSCALL);
	return number >= 0;
}

static __always_inline int switch_threads(bool preempt, struct task_struct *prev,
					  struct task_struct *next, bool has_resume_hook)
{
	struct traced_thread *leaving = traced(prev);
	struct traced_thread *arriving = traced(next);

	if (!leaving) {
		/* Or the compiler ORs the two pointers, which the verifier refuses. */
		barrier_var(arriving);
		if (!arriving)
			return 0;
	}

	__u64 now_ns = bpf_ktime_get_ns();

	if (leaving) {
		unsigned int state = task_state(prev);

		if (!has_resume_hook) {
			notice_missed_switch(leaving, prev, now_ns);
			leaving->left_in_call = is_in_call(prev);
		}
		/* A preempted thread stays on its run queue, whatever its state says. */
		leave_cpu(leaving, prev, preempt || !state, now_ns);
		if (__builtin_expect(state & TASK_DEAD, 0)) {
			leaving->exited = true;
			__sync_fetch_and_add(&live_threads, -1);
			send_ledger(prev, leaving, now_ns);
		}
	}
	if (arriving) {
		take_cpu(arriving, next, now_ns);
		if (__builtin_expect(!arriving->span_count, 1)) {
			if (has_resume_hook)
				finish_switch(next);
			return 0;
		}
		note_previous(prev, leaving);
		if (!has_resume_hook)
			send_wait_at_switch(next, arriving);
	}
	return 0;
}

/* Two programs, because even code that a constant turns off takes time to load. */
BATCHED("tp_btf/sched_switch")
int BPF_PROG(on_switch, bool preempt, struct task_struct *prev, struct task_struct *next)
{
	return switch_threads(preempt, prev, next, true);
}

BATCHED("tp_btf/sched_switch")
int BPF_PROG(on_switch_for_sys_exit, bool preempt, struct task_struct *prev,
	     struct task_struct *next)
{
	return switch_threads(preempt, prev, next, false);
}

static __always_inline void hand_over(struct traced_thread *woken, const struct task_struct *task,
				      __u64 now_ns)
{
	struct task_struct *current = bpf_get_current_task_btf();
	const struct traced_thread *waker = current->tgid == task->tgid ? traced(current) : NULL;

	if (waker)
		work_pass_on(&woken->work, &waker->work, now_ns);
}

/* Unlike sched_wakeup, this runs in the waker. */
BATCHED("tp_btf/sched_waking")
int BPF_PROG(on_waking, struct task_struct *task)
{
	struct traced_thread *thread = traced(task);

	if (!thread)
		return 0;
	if (thread->ledger.state != STATE_BLOCKED) {
		thread->woken_early = true;
		return 0;
	}

	__u64 now_ns = bpf_ktime_get_ns();

	catch_up(thread, task, now_ns);
	if (control.has_connections)
		hand_over(thread, task, now_ns);

	bool chosen = end_wait(thread, task, STATE_BLOCKED, now_ns);

	enter_state(thread, quota_mark(&thread->quota, task));
	if (__builtin_expect(chosen, 0) && !settings.no_wakers)
		send_waker(ctx, thread, now_ns);
	return 0;
}

BATCHED("tp_btf/sched_migrate_task")
int BPF_PROG(on_migrate, struct task_struct *task, int cpu)
{
	struct traced_thread *thread = traced(task);

	if (!thread || thread->ledger.state == STATE_RUNNING ||
	    thread->ledger.state == STATE_BLOCKED)
		return 0;

	__u64 now_ns = bpf_ktime_get_ns(), since_ns = thread->ledger.open.end_ns;

	thread->ledger.state = quota_move(&thread->quota, task, cpu, thread->ledger.state,
					  now_ns > since_ns ? now_ns - since_ns : 0);
	return 0;
}

/* A new task is put on its first CPU without a migration. */
BATCHED("tp_btf/sched_wakeup_new")
int BPF_PROG(on_first_wakeup, struct task_struct *task)
{
	struct traced_thread *thread = traced(task);

	if (thread && thread->ledger.state != STATE_RUNNING)
		thread->ledger.state = quota_mark(&thread->quota, task);
	return 0;
}

static __always_inline int resume(void *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();

	if (!task->bpf_storage)
		return 0;

	const struct last_switch *last = last_switch();

	if (__builtin_expect(!last || last->finished == switch_number(task), 1))
		return 0;

	struct traced_thread *thread = traced(task);

	if (!thread)
		return 0;
	if (__builtin_expect(thread->ledger.state != STATE_RUNNING, 0))
		make_up_for_switch(thread, task, bpf_ktime_get_ns());
	if (__builtin_expect(thread->span_count, 0))
		send_wait(ctx, task, thread);
	return 0;
}

BATCHED("tp_btf/sched_exit_tp")
int on_sched_exit(void *ctx)
{
	return resume(ctx);
}

BATCHED("kprobe")
int on_finish_switch(void *ctx)
{
	return resume(ctx);
}

BATCHED("tp_btf/sys_exit")
int on_sys_exit(void *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct traced_thread *thread = traced(task);

	if (!thread)
		return 0;
	if (thread->owes_user_stack)
		send_user_stack(task, thread);
	/* After a skipped switch, all but the kernel stack of a wait in this call is still there.
	 */
	if (__builtin_expect(thread->ledger.state != STATE_RUNNING, 0) && thread->left_in_call) {
		notice_missed_switch(thread, task, bpf_ktime_get_ns());
		if (thread->span_count)
			send_wait(NULL, task, thread);
	}
	return 0;
}

BATCHED("perf_event")
int on_cpu_sample(void *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct traced_thread *thread = traced(task);

	if (!thread)
		return 0;

	__u64 weight_ns = weigh_cpu_sample(thread, task);

	if (!weight_ns)
		return 0;

	__u64 now_ns = bpf_ktime_get_ns();
	__u32 slot = cpu_slot(SLOT_SCHEDULER);
	struct stack_record *record = begin_record(slot, RECORD_CPU, task, thread, now_ns);

	if (!record || now_ns >= control.stop_ns)
		return 0;
	record->spans[0].start_ns = now_ns;
	record->spans[0].weight_ns = weight_ns;
	record->span_count = 1;
	record->own_shift = thread->sample_shift;
	took_kernel_stack(record, bpf_get_stack(ctx, KERNEL_STACK(record)));
	add_user_stack(slot);
	return record_send(slot);
}

static long take_mapped_file(struct task_struct *task, struct vm_area_struct *area, __u64 *file)
{
	bpf_core_read(file, sizeof(*file), &area->vm_file);
	return 0;
}

/* The start of struct bpf_perf_event_data, whose header is for one architecture. */
struct perf_sample {
	__u64 regs[ARCH_PERF_REG_COUNT];
	__u64 period, address;
};

/* Runs once a major fault is over. No hook sees a fault's address while the thread waits. */
BATCHED("perf_event")
int on_major_fault(struct perf_sample *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct traced_thread *thread = traced(task);
	__u32 slot = cpu_slot(SLOT_RESUME);
	__u64 file = 0;

	if (!thread || !thread->owes_fault)
		return 0;
	thread->owes_fault = false;
	bpf_find_vma(task, ctx->address, take_mapped_file, &file, 0);

	struct stack_record *record =
		begin_record(slot, RECORD_FAULT, task, thread, bpf_ktime_get_ns());

	if (!record)
		return 0;
	record->stack_size = 0;
	add_file(slot, as_number(task), file);
	return record_send(slot);
}

static __always_inline void adopt_target(struct task_struct *task, enum adopter adopter)
{
	const struct traced_thread *thread = adopt(task, ROLE_TARGET, adopter);

	if (thread)
		send_ledger(task, thread, bpf_ktime_get_ns());
}

/* Unlike sched_process_fork, this sees the threads that io_uring starts too. */
BATCHED("tp_btf/task_newtask")
int BPF_PROG(on_fork, struct task_struct *child)
{
	const struct traced_thread *thread = traced(bpf_get_current_task_btf());
	/* Inheriting also covers the children of an orphan, whose line of parents is broken. */
	bool inherits =
		thread && thread->identity.role == ROLE_TARGET && target_filter.with_descendants;

	if (inherits || task_is_target(as_number(child)))
		adopt_target(child, BY_FORK);
	return 0;
}

BATCHED("tp_btf/sched_process_exec")
int BPF_PROG(on_exec, struct task_struct *task)
{
	struct traced_thread *thread = traced(task);

	/* Records about a woken or a reaped thread have the names that are kept here. */
	if (thread) {
		identify(&thread->identity, task, thread);
		/* Its next record may come when /proc can no longer describe it. */
		send_ledger(task, thread, bpf_ktime_get_ns());
	}
	if (task_is_target(as_number(task)))
		adopt_target(task, BY_EXEC);
	return 0;
}

/* SQLite and others ask for a lock without waiting, and sleep before they ask again. */
BATCHED("tp_btf/posix_lock_inode")
int BPF_PROG(on_posix_lock, void *inode, void *lock, int result)
{
	enum {
		TRY_AGAIN = -11 /* -EAGAIN */
	};
	const __u8 at[] = ARCH_SYSCALL_ARG_REGS;
	struct task_struct *task = bpf_get_current_task_btf();
	struct traced_thread *thread = result == TRY_AGAIN ? traced(task) : NULL;

	if (!thread)
		return 0;
	thread->refused_ns = bpf_ktime_get_ns();
	bpf_probe_read_kernel(&thread->refused_fd, sizeof(thread->refused_fd),
			      (const __u64 *)bpf_task_pt_regs(task) + at[0]);
	return 0;
}

/* The process's other threads move with it, and the next snapshot finds them. */
BATCHED("tp_btf/cgroup_attach_task")
int BPF_PROG(on_cgroup_attach, struct cgroup *cgroup, const char *path, struct task_struct *task)
{
	if (task_is_target(as_number(task)))
		adopt_target(task, BY_CGROUP);
	return 0;
}

BATCHED("iter/task")
int take_snapshot(struct bpf_iter__task *ctx)
{
	struct seq_file *out = ctx->meta->seq;
	struct task_struct *task = ctx->task;

	if (!task)
		return 0;

	enum task_role role = wanted_role(task, ctx->meta->session_id);
	bool is_new = role != ROLE_UNTRACED && adopt(task, role, BY_SNAPSHOT);
	const struct traced_thread *thread = traced(task);

	if (thread && !thread->exited && (is_new || control.snapshot == SNAPSHOT_LEDGERS))
		write_ledger(out, task, thread);
	return 0;
}

ON_DEMAND("iter/task")
int take_open_waits(struct bpf_iter__task *ctx)
{
	struct seq_file *out = ctx->meta->seq;
	struct task_struct *task = ctx->task;

	if (!task)
		return 0;

	const struct traced_thread *thread = traced(task);

	if (!thread || thread->exited || settings.no_waits)
		return 0;

	struct span cut_span = span_at_cut(task, thread);

	if (thread->ledger.state != STATE_RUNNING &&
	    (cut_span.weight_ns || thread->span_count || thread->owes_user_stack))
		write_open_wait(out, task, thread, &cut_span);
	return 0;
}
