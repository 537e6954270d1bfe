/* A cheap guess at whether a hook runs in an interrupt. User space has the last word. */
#pragma once

#include "bpf/scratch.h"

/*
 * True if the current task has most likely only lent its CPU to an interrupt, so that its user
 * stack is none of our business. `record` has its registers; a hook's `ctx` lies on the kernel
 * stack in use.
 */
static __always_inline bool only_interrupted(const void *ctx, struct task_struct *task,
					     const struct stack_record *record)
{
	__u64 here = as_number(ctx);
	__u64 number = (__u32)ARCH_SYSCALL(record->regs);

	barrier_var(number);
	if (number >= MAX_SYSCALLS)
		return true;
	if (here >= (__u64)BPF_CORE_READ(task, stack) &&
	    here < as_number((void *)bpf_task_pt_regs(task)))
		return false;
	/* On the interrupt stack; but that is also where a sender's loopback packet is delivered.
	 */
	return settings.descriptor_places[number] != DESCRIPTOR_FIRST;
}
