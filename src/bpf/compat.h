/*
 * System calls by the 32-bit convention, which has its own numbers and registers. A 64-bit program
 * can make them too, with `int $0x80`.
 */
#pragma once

#include "base/arch.h"
#include "bpf/kernel.h"
#include "host/call_numbers.h"

#define TS_COMPAT 0x2            /* x86-64 */
#define TIF_32BIT_MASK (1 << 22) /* arm64 */

/* For a task that is in a system call, by a pointer that the verifier knows. */
static __always_inline bool in_compat_call(const struct task_struct *task)
{
#ifdef ARCH_X86_64
	return task->thread_info.status & TS_COMPAT;
#else
	return task->thread_info.flags & TIF_32BIT_MASK;
#endif
}

static const struct {
	bool has_native, same_name;
	__u16 native;
} compat_calls[MAX_SYSCALLS] = {
#define NATIVE_CALL(number, name)
#define COMPAT_CALL(number, name, twin, same) [number] = { (twin) >= 0, same, (__u16)(twin) },
#include "syscalls.inc"
#undef NATIVE_CALL
#undef COMPAT_CALL
};

/*
 * Our number for a 32-bit call: that of the 64-bit call that does the same, if there is one, as
 * futex is for futex_time64. With `by_name`, only if it is also called the same.
 */
static __always_inline int compat_call_number(int number, bool by_name)
{
	__u64 index = (__u32)number;

	barrier_var(index);
	if (index >= MAX_SYSCALLS)
		return number;
	if (by_name ? compat_calls[index].same_name : compat_calls[index].has_native)
		return compat_calls[index].native;
	return COMPAT_CALL_BASE + number;
}

/* Rewrites a copy of the registers as those of the 64-bit call. No unwind rule needs the old. */
static __always_inline void make_call_native(__u64 *regs)
{
	const __u8 from[] = ARCH_COMPAT_SYSCALL_ARG_REGS, to[] = ARCH_SYSCALL_ARG_REGS;

	/* Backwards, since the last arguments come in the registers that the first go to. */
#pragma unroll
	for (int i = sizeof(to) - 1; i >= 0; i--)
		regs[to[i]] = (__u32)regs[from[i]];
	regs[ARCH_REG_SYSCALL] = compat_call_number(ARCH_SYSCALL(regs), false);
}
