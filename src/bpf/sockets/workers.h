/* The thread behind a read or a write, and the request that it works for. */
#pragma once

#include "bpf/runtime/jvm_walk.h"
#include "bpf/sockets/calls.h"
#include "bpf/sockets/kernel_sockets.h"
#include "bpf/traced_thread.h"

#ifdef ARCH_X86_64
#define GO_REG_G 1 /* r14 */
#else
#define GO_REG_G 28
#endif

/* A goroutine that has served this many turns in a row is the connection's own. */
#define OWN_GOROUTINE_TURNS 16
#define OWN_GOROUTINE_CHECK_NS 10000000

static __always_inline struct traced_thread *target_thread(struct task_struct *task)
{
	struct traced_thread *thread = traced(task);

	return thread && thread->identity.role == ROLE_TARGET ? thread : NULL;
}

static __always_inline struct traced_thread *current_target(void)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const volatile struct recorder_control *control = recorder_control();

	return control && control->target_marks[target_mark(task)] ? target_thread(task) : NULL;
}

/* That of the current process, if it has a runtime of this kind; or NULL. */
static __always_inline const volatile struct runtime_layout *current_layout(enum runtime_kind kind)
{
	const volatile struct recorder_control *control = recorder_control();

	if (!control)
		return NULL;

	const struct mm_struct *mm = bpf_get_current_task_btf()->mm;
	__u64 key = runtime_key(mm->start_stack, ((const struct mm_struct___text *)mm)->end_code);
	__u64 index = RUNTIME_SLOTS;

	for (__u32 probe = 0; probe < RUNTIME_PROBES && index == RUNTIME_SLOTS; probe++)
		if (control->runtimes[runtime_slot_index(key, probe)].key == key)
			index = runtime_slot_index(key, probe);
	barrier_var(index);
	if (index >= RUNTIME_SLOTS || control->runtimes[index].layout.kind != kind)
		return NULL;
	return &control->runtimes[index].layout;
}

__noinline __u64 current_virtual_thread(void)
{
#ifdef ARCH_X86_64
	const volatile struct runtime_layout *layout = current_layout(RUNTIME_JVM);

	if (layout)
		return jvm_virtual_thread(&layout->jvm, jvm_own_word, 0,
					  bpf_get_current_task_btf()->thread.fsbase);
#endif
	return 0;
}

/* Notes `g` in the connection if it is the goroutine that the current thread runs. */
__noinline int learn_goroutine(struct connection *connection, __u64 g, __u32 inner_tid)
{
	const volatile struct runtime_layout *layout = current_layout(RUNTIME_GO);

	if (!layout || !connection)
		return 0;

	const volatile struct go_thread_layout *go = &layout->go;

	/* C code has other uses for the register. */
	if (user_word(user_word(g + go->g_m) + go->m_tid) == inner_tid)
		connection->goroutine = (struct known_goroutine){ .g = g, .id_offset = go->g_id };
	return 0;
}

/*
 * Go gives the g of a goroutine that has ended to the next, so the id must be read again. That is
 * the dearest step of a hook, and a busy connection's own goroutine gets it only now and then.
 */
static __always_inline __u64 goroutine_id(struct connection *connection, __u64 now_ns)
{
	struct known_goroutine *known = &connection->goroutine;

	if (!connection->outbound && connection->turns - known->since_turn > OWN_GOROUTINE_TURNS &&
	    now_ns - known->id_ns < OWN_GOROUTINE_CHECK_NS)
		return known->id;

	__u64 id = user_word(known->g + known->id_offset);

	if (id != known->id)
		known->since_turn = connection->turns;
	known->id_ns = now_ns;
	return known->id = id;
}

/* The task that the thread's runtime runs on it, or 0. Go never frees a g. */
static __always_inline __u64 current_task(struct connection *connection,
					  const struct traced_thread *thread, __u64 now_ns)
{
	const volatile struct recorder_control *control = recorder_control();

	if (!control)
		return 0;

	__u64 carried = control->runtime_kinds & 1 << RUNTIME_JVM ? current_virtual_thread() : 0;

	if (carried || !(control->runtime_kinds & 1 << RUNTIME_GO))
		return carried;

	__u64 g = ((const __u64 *)bpf_task_pt_regs(bpf_get_current_task_btf()))[GO_REG_G];

	if (g != connection->goroutine.g)
		learn_goroutine(connection, g, thread->identity.inner_tid);
	return g && g == connection->goroutine.g ? goroutine_id(connection, now_ns) : 0;
}

/* Adds the current thread, which is NULL outside the target, to a transfer that has its time. */
static __always_inline void describe_worker(struct connection *connection,
					    struct transfer *transfer, struct traced_thread *thread)
{
	if (!thread)
		return;
	thread->work.used_sockets = true;
	transfer->thread = thread->identity.key;
	transfer->process = thread->identity.process_key;
	transfer->ledger_start_ns = thread->ledger.open.start_ns;
	for (int state = STATE_RUNNABLE; state < STATE_COUNT; state++)
		transfer->waited_ns[state - 1] = thread->ledger.open.state_ns[state];
	transfer->request_key = thread->work.request_key;
	transfer->request_since_ns = thread->work.since_ns;
	transfer->replied_ns = thread->work.replied_ns;
	transfer->task = current_task(connection, thread, transfer->time_ns);
}

static __always_inline void take_up_request(struct traced_thread *thread, __u64 key, __u64 now_ns)
{
	if (!thread || !key)
		return;
	thread->work.request_key = key;
	thread->work.since_ns = now_ns;
	thread->work.inherited = false;
}

static __always_inline void put_down_request(struct traced_thread *thread, __u64 now_ns)
{
	if (!thread)
		return;
	thread->work.request_key = 0;
	thread->work.replied_ns = now_ns;
}

static __always_inline void take_read(struct connection *connection, struct transfer *read,
				      struct traced_thread *thread, const bool visible)
{
	describe_worker(connection, read, thread);
	if (connection->outbound)
		client_read(connection, read);
	else
		server_read(connection, read, visible);
	take_up_request(thread,
			connection->outbound ? connection->turn.parent_key : connection->turn.key,
			read->time_ns);
}

__noinline int take_copying_read(struct connection *connection, struct transfer *read,
				 struct traced_thread *thread)
{
	if (connection && read)
		take_read(connection, read, thread, true);
	return 0;
}

__noinline int take_spliced_read(struct connection *connection, struct transfer *read)
{
	if (connection && read)
		take_read(connection, read, current_target(), false);
	return 0;
}
