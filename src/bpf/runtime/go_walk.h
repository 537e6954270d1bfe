/* Finds the goroutine that a thread works for. */
#pragma once

#include "bpf/runtime/walk.h"

#ifdef ARCH_X86_64
#define GO_REG_G 1 /* r14 */
#else
#define GO_REG_G 28
#endif

/* The runtime.m behind what may be a runtime.g, if that is this thread's; or 0. */
WALK_INLINE __u64 go_thread_of(const struct go_thread_layout *go, const struct stack_record *record,
			       __u64 g)
{
	__u64 m = user_word(record, g + go->g_m);

	return m && user_word(record, m + go->m_tid) == record->header.thread.inner_tid ? m : 0;
}

/* The bytes from `sp` to the top of the stack of `g`, or 0 if it is not in that stack. */
WALK_INLINE __u64 go_stack_left(const struct go_thread_layout *go,
				const struct stack_record *record, __u64 g, __u64 sp)
{
	__u64 high = user_word(record, g + go->g_stack_high);

	return sp < high && sp >= user_word(record, g + go->g_stack_low) ? high - sp : 0;
}

/* Go's own tracebacks try the same three places. */
WALK_INLINE void go_find_departure(const struct go_thread_layout *go,
				   const struct stack_record *record, __u64 m, __u64 g,
				   struct go_context *out)
{
	if ((out->sp = user_word(record, m + go->m_vdso_sp))) {
		out->pc = user_word(record, m + go->m_vdso_pc);
	} else if ((out->sp = user_word(record, g + go->g_syscall_sp))) {
		out->pc = user_word(record, g + go->g_syscall_pc);
	} else {
		out->sp = user_word(record, g + go->g_saved_sp);
		out->pc = user_word(record, g + go->g_saved_pc);
		out->link = user_word(record, g + go->g_saved_link);
	}
	out->stack_size = go_stack_left(go, record, g, out->sp);
}

/* A callback ties its goroutine to the thread, and leaves C's stack pointer in the thread's g0. */
WALK_INLINE __u64 go_callback_sp(const struct go_thread_layout *go,
				 const struct stack_record *record, __u64 g, __u64 *size)
{
	__u64 m = user_word(record, g + go->g_locked_m);
	__u64 system_g = m ? user_word(record, m + go->m_system_g) : 0;
	__u64 sp = system_g ? user_word(record, system_g + go->g_saved_sp) : 0;

	*size = sp ? go_stack_left(go, record, system_g, sp) : 0;
	return sp;
}

/* Returns the bytes above the stack pointer that are in use, or 0 if Go does not know. */
WALK_INLINE __u64 go_read_context(const struct go_thread_layout *go,
				  const struct stack_record *record, struct go_context *out)
{
	__u64 sp = record->regs[ARCH_REG_SP];
	/* Go code keeps g in a register, which C code has other uses for. */
	__u64 m = go_thread_of(go, record, record->regs[GO_REG_G]);

	*out = (struct go_context){};
	if (!m && go->tls_offset)
		m = go_thread_of(go, record,
				 user_word(record, record->thread_pointer + go->tls_offset));
	if (!m)
		return 0;

	__u64 g = user_word(record, m + go->m_current_g);

	if (g) {
		__u64 left = go_stack_left(go, record, g, sp);

		out->goroutine = user_word(record, g + go->g_id);
		out->sp = out->callback_sp = go_callback_sp(go, record, g, &out->stack_size);
		if (left)
			return left;
		go_find_departure(go, record, m, g, out);
	}
	/* If the C library made the thread, Go only guesses where its stack ends. */
	if (record->thread_pointer && record->thread_pointer - (m + go->m_tls) > 8)
		return 0;
	return go_stack_left(go, record, user_word(record, m + go->m_system_g), sp);
}
