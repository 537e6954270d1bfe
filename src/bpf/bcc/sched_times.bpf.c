/* Times the stretches that tasks spend queued, on a CPU or off it. */
#include "bpf/bcc/sched_times.h"

#define TALLY_COUNTERS struct histogram
#define TALLY_DENSE_COUNT 1
#include "bpf/bcc/ring.h"
#include "bpf/bcc/tally.h"
#include "bpf/bcc/tasks.h"

const volatile struct sched_settings settings;

/* The idle tasks are in no PID namespace, so no iterator visits them. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct watched_task);
} idle_tasks SEC(".maps");

static __always_inline struct watched_task *watched_or_idle(struct task_struct *task)
{
	__u32 zero = 0;

	if (settings.with_idle && !task->pid)
		return bpf_map_lookup_elem(&idle_tasks, &zero);
	return watched(task);
}

static __always_inline __u32 namespace_of(const struct task_struct *task)
{
	const struct pid *pid = BPF_CORE_READ(task, thread_pid);
	const struct upid *innermost = pid_at_level(pid, BPF_CORE_READ(pid, level));

	return BPF_CORE_READ(innermost, ns, ns.inum);
}

static __always_inline void add_to_section(const struct task_struct *task,
					   const struct watched_task *state, __u64 ns)
{
	__u32 id = settings.output == OUTPUT_BY_PID   ? state->pid
		   : settings.output == OUTPUT_BY_TID ? state->tid
						      : namespace_of(task);
	struct keyed_tally *tally = keyed_tally((struct tally_key){ .id = id });

	if (!tally)
		return;
	histogram_add_shared(&tally->counters, ns, settings.unit_ns);
	if (settings.output == OUTPUT_BY_PID)
		BPF_CORE_READ_INTO(&tally->label.comm, task, group_leader, comm);
	else if (settings.output == OUTPUT_BY_TID)
		BPF_CORE_READ_INTO(&tally->label.comm, task, comm);
}

static __always_inline void send_slow_wait(const struct task_struct *task,
					   const struct task_struct *prev, __u64 ns)
{
	struct slow_wait event;

	__builtin_memset(&event, 0, sizeof(event));
	event.wait_ns = ns;
	event.previous_tid = task_tid(prev);
	describe_task(&event.task, task);
	if (event.previous_tid || !prev->pid)
		BPF_CORE_READ_STR_INTO(&event.previous_comm, prev, comm);
	send_event(&event, sizeof(event));
}

static __always_inline void end_stretch(const struct task_struct *task, struct watched_task *state,
					const struct task_struct *prev, __u64 now_ns)
{
	__u64 since_ns = state->since_ns;
	/* The stretch may have begun on another CPU, whose clock can be a little ahead. */
	__u64 ns = now_ns > since_ns ? now_ns - since_ns : 0;

	if (!since_ns) {
		/* Before its first switch, the stretch merely began before the trace. */
		if (state->seen)
			count_loss(TOOL_LOSS_UNSEEN);
		return;
	}
	state->since_ns = 0;
	if (settings.output == OUTPUT_TOTAL) {
		struct histogram *histogram = dense_tally(0);

		if (histogram)
			histogram_add(histogram, ns, settings.unit_ns);
	} else if (settings.output != OUTPUT_EVENTS) {
		add_to_section(task, state, ns);
	} else if (ns > settings.min_ns) {
		send_slow_wait(task, prev, ns);
	}
}

/* Always sets the start anew, so that a missed hook cannot grow into a long stretch. */
static __always_inline void begin_stretch(struct watched_task *state, __u64 start_ns)
{
	if (state->since_ns)
		count_loss(TOOL_LOSS_UNSEEN);
	state->since_ns = start_ns;
	state->seen = true;
}

SEC("tp_btf/sched_switch")
int BPF_PROG(on_switch, bool preempt, struct task_struct *prev, struct task_struct *next)
{
	struct watched_task *leaving = watched_or_idle(prev);
	struct watched_task *arriving = watched_or_idle(next);

	/* As one condition this becomes an OR of two pointers, which older verifiers refuse. */
	if (!leaving) {
		barrier_var(arriving);
		if (!arriving)
			return 0;
	}

	__u64 now_ns = bpf_ktime_get_ns();

	if (settings.measure == MEASURE_ON_CPU) {
		if (leaving)
			end_stretch(prev, leaving, prev, now_ns);
		if (arriving)
			begin_stretch(arriving, now_ns);
		return 0;
	}
	if (leaving) {
		/* A preempted task stays on its run queue, whatever its state says. */
		bool begins = settings.measure == MEASURE_OFF_CPU || preempt || !task_state(prev);

		/* Neither its wake-up nor its turn was seen. */
		if (leaving->seen && !leaving->arrived && !leaving->since_ns)
			count_loss(TOOL_LOSS_UNSEEN);
		leaving->arrived = false;
		begin_stretch(leaving, begins ? now_ns : 0);
	}
	if (arriving) {
		arriving->arrived = true;
		end_stretch(next, arriving, prev, now_ns);
	}
	return 0;
}

/* The field's size differs between kernels. */
static __always_inline bool is_on_cpu(const struct task_struct *task)
{
	/* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): it is 1, 2, 4 or 8 bytes */
	return BPF_CORE_READ_BITFIELD(task, on_cpu);
}

static __always_inline int enqueue(struct task_struct *task)
{
	struct watched_task *state = watched(task);

	/* One that was still on its way to sleep is running or queued already. */
	if (state && !state->since_ns && !is_on_cpu(task))
		state->since_ns = bpf_ktime_get_ns();
	return 0;
}

SEC("tp_btf/sched_wakeup")
int BPF_PROG(on_wakeup, struct task_struct *task)
{
	return enqueue(task);
}

SEC("tp_btf/sched_wakeup_new")
int BPF_PROG(on_first_wakeup, struct task_struct *task)
{
	return enqueue(task);
}
