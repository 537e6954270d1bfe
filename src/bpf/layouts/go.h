/* What the BPF programs are told of Go, and what they add to a record for it. */
#pragma once

#include <linux/types.h>

/* Offsets in runtime.g and runtime.m. */
struct go_thread_layout {
	__s32 tls_offset; /* of the current g, from the thread pointer; 0 if unknown */
	__u16 g_stack_low, g_stack_high, g_m, g_id;
	__u16 g_saved_sp, g_saved_pc, g_saved_link, g_syscall_sp, g_syscall_pc, g_locked_m;
	__u16 m_system_g, m_current_g, m_tid, m_tls, m_vdso_sp, m_vdso_pc;
};

/* The goroutine that a thread works for. */
struct go_context {
	__u64 goroutine;
	/* Where it stopped, if the thread has left its stack for another; or zeros. */
	__u64 pc, sp, link;
	/*
	 * If it may have been called from C: where C's frames end, on the thread's system stack.
	 * With no `pc`, that is also `sp`.
	 */
	__u64 callback_sp;
	__u64 stack_size; /* from `sp` up. In a record, these bytes follow the thread's own stack.
			   */
};
