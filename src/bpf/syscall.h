/*
 * The system call that a sys_exit hook is about. The verifier lets a hook load from its `regs`
 * directly, but only within one member, and some of those are narrower than a word.
 */
#pragma once

#include "bpf/compat.h"

/* -1 after rt_sigreturn, which has replaced the registers. */
static __always_inline int raw_syscall_number(const void *regs)
{
	return ((const int *)regs)[2 * ARCH_REG_SYSCALL];
}

static __always_inline bool syscall_is_32_bit(void)
{
	return in_compat_call(bpf_get_current_task_btf());
}

/* A 32-bit call passes for the 64-bit one that does the same. */
static __always_inline int native_number(int raw_number)
{
	return syscall_is_32_bit() ? compat_call_number(raw_number, false) : raw_number;
}

static __always_inline int syscall_number(const void *regs)
{
	return native_number(raw_syscall_number(regs));
}

/* `index` is a constant. */
static __always_inline __u64 syscall_argument(const void *regs, int index)
{
	const __u8 places[] = ARCH_SYSCALL_ARG_REGS, compat_places[] = ARCH_COMPAT_SYSCALL_ARG_REGS;
	const __u64 *words = (const void *)as_number(regs);
	__u64 value = 0;

	if (syscall_is_32_bit())
		bpf_probe_read_kernel(&value, sizeof(__u32), words + compat_places[index]);
	else
		bpf_probe_read_kernel(&value, sizeof(value), words + places[index]);
	return value;
}
