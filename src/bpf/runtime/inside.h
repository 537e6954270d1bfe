/* The walks, made by the BPF programs from inside the thread. */
#pragma once

#include "bpf/runtime/walk.h"
#include "bpf/scratch.h"

WALK_INLINE bool read_user(__u32 tid, void *out, __u32 size, __u64 address)
{
	return !bpf_probe_read_user(out, size, (void *)address);
}

static __always_inline const struct runtime_layout *layout_in(__u64 index)
{
	barrier_var(index);
	return (const void *)&control.runtimes[index % RUNTIME_SLOTS].layout;
}
