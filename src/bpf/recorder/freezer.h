/* The cgroup freezers. A frozen thread looks asleep in whatever call it was making. */
#pragma once

#include "bpf/quota.h"

#define TASK_FROZEN 0x8000
#define PF_FROZEN 0x00010000 /* before 6.1; since then only a kernel thread has the bit */

/* For a blocked task: SPAN_FROZEN_V1, SPAN_FROZEN_V2 or 0. */
static __always_inline __u8 frozen_flag(const struct task_struct *task, unsigned int state)
{
	if (state & TASK_FROZEN ||
	    (BPF_CORE_READ(task, flags) & (PF_FROZEN | PF_KTHREAD)) == PF_FROZEN)
		return SPAN_FROZEN_V1;
	/* A stopped task and the parent of a vfork() have the bit too, in other states. */
	return state & TASK_INTERRUPTIBLE && BPF_CORE_READ_BITFIELD_PROBED(task, frozen)
		       ? SPAN_FROZEN_V2
		       : 0;
}

/* Adds the path of the task's cgroup in the freezer's hierarchy, in the place of a file's. */
__noinline int add_frozen_cgroup(__u32 slot, __u64 task_address, __u32 span_flags)
{
	const struct css_set *set =
		BPF_CORE_READ((const struct task_struct *)task_address, cgroups);
	const struct cgroup *cgroup = BPF_CORE_READ(set, dfl_cgrp);
	struct stack_record *record = record_in(slot);

	if (!record)
		return 0;
	if (span_flags & SPAN_FROZEN_V1) {
		const struct cgroup_subsys_state *state = NULL;

		if (bpf_core_enum_value_exists(enum cgroup_subsys_id, freezer_cgrp_id))
			bpf_probe_read_kernel(&state, sizeof(__u64),
					      &set->subsys[0] +
						      bpf_core_enum_value(enum cgroup_subsys_id,
									  freezer_cgrp_id));
		cgroup = BPF_CORE_READ(state, cgroup);
	}
	add_cgroup_path(record, slot, cgroup, &record->path_size);
	return 0;
}
