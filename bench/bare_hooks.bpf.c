/*
 * The least that an exact recorder does on wallprof's hooks. It reads the clock at each transition
 * of a traced thread and each step of a request, and has the kernel walk its own stack after a wait
 * of 1 ms, and the waker's. It looks nothing up, adds nothing up, copies nothing and sends nothing.
 *
 * The threads are those of a recorder that is switched off: only they have BPF storage.
 */
#include "bpf/kernel_files.h"

char program_license[] SEC("license") = "Dual MIT/GPL";

#define THRESHOLD_NS 1000000
#define PLACES 1024
#define STACK_DEPTH 48

/* Two threads or sockets may meet in one place, which changes little. */
struct {
	__u64 time_ns;
	bool waited_long;
} __attribute__((aligned(64))) threads[PLACES], sockets[PLACES];

static __always_inline __u32 place_of(const struct task_struct *task)
{
	return (__u32)task->pid % PLACES;
}

static __always_inline bool end_wait(const struct task_struct *task, __u64 now_ns)
{
	__u32 place = place_of(task);
	bool is_long = now_ns >= threads[place].time_ns + THRESHOLD_NS;

	threads[place].time_ns = now_ns;
	threads[place].waited_long |= is_long;
	return is_long;
}

static __always_inline void walk_stack(void *ctx)
{
	__u64 addresses[STACK_DEPTH];

	bpf_get_stack(ctx, addresses, sizeof(addresses), 0);
}

SEC("tp_btf/sched_switch")
int BPF_PROG(on_switch, bool preempt, struct task_struct *prev, struct task_struct *next)
{
	if (!(as_number(prev->bpf_storage) | as_number(next->bpf_storage)))
		return 0;

	__u64 now_ns = bpf_ktime_get_ns();

	if (prev->bpf_storage)
		threads[place_of(prev)].time_ns = now_ns;
	if (next->bpf_storage)
		end_wait(next, now_ns);
	return 0;
}

SEC("tp_btf/sched_waking")
int BPF_PROG(on_waking, struct task_struct *task)
{
	if (task->bpf_storage && end_wait(task, bpf_ktime_get_ns()))
		walk_stack(ctx);
	return 0;
}

SEC("tp_btf/sched_exit_tp")
int on_sched_exit(void *ctx)
{
	const struct task_struct *task = bpf_get_current_task_btf();
	__u32 place = place_of(task);

	if (task->bpf_storage && threads[place].waited_long) {
		threads[place].waited_long = false;
		walk_stack(ctx);
	}
	return 0;
}

/* Only a server's sockets have a backlog. */
static __always_inline int note_transfer(const struct sock *sock, int bytes)
{
	if (sock && bytes > 0 && sock->sk_max_ack_backlog)
		sockets[as_number(sock) / sizeof(*sockets) % PLACES].time_ns = bpf_ktime_get_ns();
	return 0;
}

SEC("tp_btf/sk_data_ready")
int BPF_PROG(on_data_ready, struct sock *sock)
{
	return note_transfer(sock, 1);
}

SEC("tp_btf/sock_recv_length")
int BPF_PROG(on_recv, struct sock *sock, int result)
{
	return note_transfer(sock, result);
}

SEC("tp_btf/sock_send_length")
int BPF_PROG(on_send, struct sock *sock, int result)
{
	return note_transfer(sock, result);
}
