/* Copies a thread's user registers, and the live part of its stack. */
#pragma once

#include "bpf/compat.h"
#include "bpf/recorder/runtime_context.h"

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

	record->stack_extent = extent;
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
	__u64 size = STACK_PAGE_BYTES - address % STACK_PAGE_BYTES;

	if (size > left)
		size = left;
	barrier_var(size);
	if (size > STACK_PAGE_BYTES)
		return 0;
	return bpf_probe_read_user(tail + offset, size, (void *)address) ? -(int)size : (int)size;
}

/* Copies to `start` in the record's tail, and returns how many bytes are of use. */
__noinline int copy_stack(__u32 slot, __u64 start, __u64 address, __u64 total, int top_known)
{
	__u64 offset = 0, readable = 0;

	/* Counted down: a verifier that finds no trip count goes through the whole program twice.
	 */
	for (__u32 pages = settings.stack_size / STACK_PAGE_BYTES + 2; pages; pages--) {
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

/* Whether the page's worth at `offset` in the record's tail is all zeros. */
__noinline int is_blank_page(__u32 slot, __u64 offset)
{
	struct stack_record *record = record_in(slot);

	if (!record || offset >= settings.stack_size)
		return false;

	const __u64 *word = (const __u64 *)(record_tail(record) + offset);

	for (__u32 i = 0; i < STACK_PAGE_BYTES / 64; i++, word += 8)
		if (word[0] | word[1] | word[2] | word[3] | word[4] | word[5] | word[6] | word[7])
			return false;
	return true;
}

/* Adds one page to the copy, or notes that it is blank. Returns whether more are to come. */
__noinline int copy_sparse_page(__u32 slot, __u32 page)
{
	struct stack_record *record = record_in(slot);

	if (!record)
		return false;

	__u64 start = record->stack_address, used = record->stack_size;
	__u64 address = page ? (start / STACK_PAGE_BYTES + page) * STACK_PAGE_BYTES : start;
	__u64 left = record->stack_extent - (address - start), room = settings.stack_size - used;

	if (address - start >= record->stack_extent || !room)
		return false;

	int size = copy_stack_page(slot, used, address, left);

	if (size < 0 || (size == STACK_PAGE_BYTES && is_blank_page(slot, used)))
		record->blank_pages[page / 64 % (SPARSE_STACK_PAGES / 64)] |= 1ULL << page % 64;
	else
		record->stack_size += (__u64)size < room ? size : room;
	return true;
}

/* Two levels of 16, so that the verifier has no long loop to go through. */
__noinline int copy_sparse_pages(__u32 slot, __u32 first)
{
	for (__u32 i = 0; i < 16; i++)
		if (!copy_sparse_page(slot, first + i))
			return false;
	return true;
}

/* For a stack that would not fit as it is. */
__noinline int copy_sparse_stack(__u32 slot)
{
	struct stack_record *record = record_in(slot);

	if (!record)
		return 0;
	record->flags |= STACK_SPARSE;
	record->stack_size = 0;
	__builtin_memset(record->blank_pages, 0, sizeof(record->blank_pages));
	for (__u32 page = 0; page < SPARSE_STACK_PAGES && copy_sparse_pages(slot, page); page += 16)
		continue;
	return 0;
}

/* For the current task, after add_registers(). It comes last in a record. */
__noinline int add_user_stack(__u32 slot)
{
	struct stack_record *record = record_in(slot);

	if (!record || !record->stack_size)
		return 0;

	struct go_context *go = (void *)record_tail(record);
	int is_runtimes = add_runtime_context(slot);

	if (!is_runtimes && record->stack_extent > settings.stack_size &&
	    settings.stack_size < SPARSE_STACK_BYTES - STACK_PAGE_BYTES)
		copy_sparse_stack(slot);
	else
		record->stack_size = copy_stack(slot, 0, record->stack_address, record->stack_size,
						is_runtimes || record->stack_extent);

	__u64 used = (record->stack_size + 7) & ~7U, room = settings.stack_size - used;

	if (record->runtime == RUNTIME_GO && go->stack_size) {
		go->stack_size = copy_stack(slot, used, go->sp,
					    go->stack_size < room ? go->stack_size : room, true);
		used += go->stack_size;
	}
	record_grow(record, used);
	return 0;
}
