/* Adds to a record what the current thread's language runtime knows of it. */
#pragma once

#include "bpf/runtime/chain.h"
#include "bpf/runtime/go.h"
#include "bpf/runtime/jvm.h"
#include "bpf/runtime/python.h"

struct mm_struct___code {
	unsigned long end_code;
} __attribute__((preserve_access_index));

/* Returns RUNTIME_SLOTS for a process with no runtime that we know. */
static __always_inline __u32 find_runtime(void)
{
	const struct task_struct *task = (void *)bpf_get_current_task();
	const struct mm_struct *mm = BPF_CORE_READ(task, mm);
	__u64 key = runtime_key(BPF_CORE_READ(mm, start_stack),
				BPF_CORE_READ((const struct mm_struct___code *)mm, end_code));

	for (__u32 probe = 0; probe < RUNTIME_PROBES; probe++)
		if (control.runtimes[runtime_slot_index(key, probe)].key == key)
			return runtime_slot_index(key, probe);
	return RUNTIME_SLOTS;
}

/* Comes just before the user stack. Returns whether it found the top of that. */
__noinline int add_runtime_context(__u32 slot)
{
	struct stack_record *record = record_in(slot);
	__u32 index = find_runtime();
	int top_known = false;

	if (!record || index >= RUNTIME_SLOTS)
		return false;
	record->runtime = layout_in(index)->kind;
	if (record->runtime == RUNTIME_GO)
		top_known = add_go_context(slot, index);
	else if (record->runtime == RUNTIME_PYTHON)
		add_python_context(slot, index);
	else if (record->runtime == RUNTIME_PHP || record->runtime == RUNTIME_RUBY)
		top_known = add_chain_context(slot, index);
	else if (record->runtime == RUNTIME_JVM)
		add_jvm_context(slot, index);
	record_grow(record, record->runtime_size);
	return top_known;
}
