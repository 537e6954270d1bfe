/*
 * What no exact recorder can leave out, on wallprof's hooks. It adds up each thread's states and
 * each request's times, and has the kernel walk its own stack after a wait of 1 ms, and the
 * waker's. It knows no windows, quotas or protocols, takes no user stack or sample, and sends
 * nothing.
 *
 * The threads are those of a recorder that is switched off: only they have BPF storage.
 */
#include "base/thread_state.h"
#include "bpf/kernel_files.h"

char program_license[] SEC("license") = "Dual MIT/GPL";

#define THRESHOLD_NS 1000000
#define STACK_DEPTH 48
#define BUCKETS 256
#define BUCKET_NS 16384

struct thread {
	__u64 since_ns, state_ns[STATE_COUNT];
	__u32 state;
	bool waited_long;
};

struct request {
	__u64 arrival_ns, read_ns;
};

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct thread);
} threads SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 16384);
	__type(key, __u64);
	__type(value, struct request);
} requests SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, BUCKETS);
	__type(key, __u32);
	__type(value, __u64);
} counts SEC(".maps");

/* As in wallprof, this spares the resume hook a lookup. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, bool);
} stacks_due SEC(".maps");

static __always_inline bool *stack_due(void)
{
	return bpf_map_lookup_elem(&stacks_due, &(__u32){ 0 });
}

static __always_inline struct thread *traced(struct task_struct *task)
{
	return task->bpf_storage
		       ? bpf_task_storage_get(&threads, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE)
		       : NULL;
}

static __always_inline void enter(struct thread *thread, enum thread_state state, __u64 now_ns)
{
	__u64 elapsed_ns = now_ns - thread->since_ns;

	thread->waited_long |= thread->state != STATE_RUNNING && elapsed_ns >= THRESHOLD_NS;
	thread->state_ns[thread->state % STATE_COUNT] += elapsed_ns;
	thread->since_ns = now_ns;
	thread->state = state;
}

static __always_inline void walk_stack(void *ctx)
{
	__u64 addresses[STACK_DEPTH];

	bpf_get_stack(ctx, addresses, sizeof(addresses), 0);
}

SEC("tp_btf/sched_switch")
int BPF_PROG(on_switch, bool preempt, struct task_struct *prev, struct task_struct *next)
{
	struct thread *leaving = traced(prev), *arriving = traced(next);

	if (!(as_number(leaving) | as_number(arriving)))
		return 0;

	__u64 now_ns = bpf_ktime_get_ns();

	if (leaving)
		enter(leaving, preempt || !task_state(prev) ? STATE_RUNNABLE : STATE_BLOCKED,
		      now_ns);
	if (!arriving)
		return 0;
	enter(arriving, STATE_RUNNING, now_ns);

	bool *due = arriving->waited_long ? stack_due() : NULL;

	if (due)
		*due = true;
	arriving->waited_long = false;
	return 0;
}

SEC("tp_btf/sched_waking")
int BPF_PROG(on_waking, struct task_struct *task)
{
	struct thread *thread = traced(task);

	if (!thread || thread->state != STATE_BLOCKED)
		return 0;
	enter(thread, STATE_RUNNABLE, bpf_ktime_get_ns());
	if (thread->waited_long)
		walk_stack(ctx);
	return 0;
}

SEC("tp_btf/sched_exit_tp")
int on_sched_exit(void *ctx)
{
	bool *due = bpf_get_current_task_btf()->bpf_storage ? stack_due() : NULL;

	if (due && *due) {
		*due = false;
		walk_stack(ctx);
	}
	return 0;
}

/* Of TCP sockets only a server's have a backlog. A proxy before the target counts too. */
static __always_inline struct request *request_on(const struct sock *sock, int bytes)
{
	if (!sock || bytes <= 0 || sock->__sk_common.skc_family == AF_UNIX ||
	    !sock->sk_max_ack_backlog)
		return NULL;

	__u64 address = as_number(sock);
	struct request *request = bpf_map_lookup_elem(&requests, &address);

	if (!request)
		bpf_map_update_elem(&requests, &address, &(struct request){}, BPF_NOEXIST);
	return request;
}

SEC("tp_btf/sk_data_ready")
int BPF_PROG(on_data_ready, struct sock *sock)
{
	struct request *request = request_on(sock, 1);

	if (request)
		request->arrival_ns = bpf_ktime_get_ns();
	return 0;
}

SEC("tp_btf/sock_recv_length")
int BPF_PROG(on_recv, struct sock *sock, int result)
{
	struct request *request = request_on(sock, result);

	if (request)
		request->read_ns = bpf_ktime_get_ns();
	return 0;
}

SEC("tp_btf/sock_send_length")
int BPF_PROG(on_send, struct sock *sock, int result)
{
	const struct request *request = request_on(sock, result);

	if (!request)
		return 0;

	__u32 bucket = (bpf_ktime_get_ns() - request->arrival_ns) / BUCKET_NS % BUCKETS;
	__u64 *count = bpf_map_lookup_elem(&counts, &bucket);

	if (count)
		++*count;
	return 0;
}
