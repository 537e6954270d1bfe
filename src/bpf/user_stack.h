/* Copies a thread's user registers, and the live part of its stack. */
#pragma once

#include "bpf/compat.h"
#include "bpf/runtime_context.h"

#define PAGE_BYTES 4096ULL
#define MAX_INSTRUCTION_SIZE 15
/* A top further above the stack pointer than this belongs to some other stack. */
#define MAX_STACK_EXTENT (16ULL << 20)

static __always_inline __u64 thread_pointer(const struct task_struct *task)
{
#ifdef ARCH_X86_64
	return BPF_CORE_READ(task, thread.fsbase);
#else
	return BPF_CORE_READ(task, thread.uw.tp_value);
#endif
}

/*
 * The bytes from `address` to the top of its stack, or 0 if that is unknown. The kernel knows the
 * main thread's top; glibc and musl put each other thread's control block just above its stack.
 */
static __always_inline __u64 stack_extent(const struct task_struct *task, __u64 address)
{
	__u64 to_thread_block = thread_pointer(task) - address;
	__u64 to_main_top = BPF_CORE_READ(task, mm, start_stack) + 16 - address;
	__u64 extent = to_thread_block < to_main_top ? to_thread_block : to_main_top;

	return extent <= MAX_STACK_EXTENT ? extent : 0;
}

/* A probed instruction is single-stepped in the [uprobes] page, which has no unwind table. */
static __always_inline __u64 pc_in_program(const struct task_struct *task, __u64 pc)
{
	if (!bpf_core_field_exists(task->utask))
		return pc;

	const struct uprobe_task *step = BPF_CORE_READ(task, utask);
	__u64 slot = step ? BPF_CORE_READ(step, xol_vaddr) : 0;

	if (!slot || pc - slot > MAX_INSTRUCTION_SIZE)
		return pc;
	return BPF_CORE_READ(step, vaddr) + (pc - slot);
}

/* Also says which part of the stack is worth copying. */
static __always_inline void add_registers(struct stack_record *record, struct task_struct *task)
{
	/* io_uring's threads have a copy of their creator's registers, but never leave the kernel.
	 */
	if (BPF_CORE_READ(task, flags) & PF_IO_WORKER) {
		record->flags |= STACK_IO_WORKER;
		return;
	}
	/* No user side: a kernel thread, or a task deep in exit or exec. */
	if (record->header.thread.kernel_thread || !BPF_CORE_READ(task, mm, start_stack))
		return;
	if (bpf_probe_read_kernel(record->regs, sizeof(record->regs),
				  (void *)bpf_task_pt_regs(task)))
		return;
	record->flags |= STACK_HAS_REGS;
	if (ARCH_SYSCALL(record->regs) >= 0 && in_compat_call(task))
		make_call_native(record->regs);
	record->regs[ARCH_REG_PC] = pc_in_program(task, record->regs[ARCH_REG_PC]);
	record->thread_pointer = thread_pointer(task);
	record->stack_address = (record->regs[ARCH_REG_SP] - ARCH_RED_ZONE) & ~7ULL;

	__u64 extent = stack_extent(task, record->stack_address);

	record->stack_size = extent && extent < settings.stack_size ? extent : settings.stack_size;
}

/*
 * Copies what lies in one page, of `left` bytes at `address`, to `offset` in the record's tail.
 * Returns how much; negated if zeros.
 */
__noinline int copy_stack_page(__u32 slot, __u64 offset, __u64 address, __u64 left)
{
	struct stack_record *record = record_in(slot);

	if (!record || offset >= settings.stack_size)
		return 0;

	char *tail = record_tail(record);
	__u64 size = PAGE_BYTES - address % PAGE_BYTES;

	if (size > left)
		size = left;
	barrier_var(size);
	if (size > PAGE_BYTES)
		return 0;
	return bpf_probe_read_user(tail + offset, size, (void *)address) ? -(int)size : (int)size;
}

/* Copies to `start` in the record's tail, and returns how many bytes are of use. */
__noinline int copy_stack(__u32 slot, __u64 start, __u64 address, __u64 total, int top_known)
{
	__u64 offset = 0, readable = 0;

	for (__u32 page = 0; page <= settings.stack_size / PAGE_BYTES + 1; page++) {
		int size = copy_stack_page(slot, start + offset, address + offset, total - offset);

		offset += size < 0 ? -size : size;
		/* Below a known top, an absent page is only a large buffer that was never touched.
		 */
		if (size > 0)
			readable = offset;
		else if (!size || (!top_known && offset > ARCH_RED_ZONE))
			break;
	}
	return readable;
}

/* For the current task, after add_registers(). It comes last in a record. */
__noinline int add_user_stack(__u32 slot)
{
	struct stack_record *record = record_in(slot);

	if (!record || !record->stack_size)
		return 0;

	struct go_context *go = (void *)record_tail(record);
	int top_known = add_runtime_context(slot) |
			!!stack_extent((void *)bpf_get_current_task(), record->stack_address);

	record->stack_size =
		copy_stack(slot, 0, record->stack_address, record->stack_size, top_known);

	__u64 used = (record->stack_size + 7) & ~7U, room = settings.stack_size - used;

	if (record->runtime == RUNTIME_GO && go->stack_size) {
		go->stack_size = copy_stack(slot, used, go->sp,
					    go->stack_size < room ? go->stack_size : room, true);
		used += go->stack_size;
	}
	record_grow(record, used);
	return 0;
}
