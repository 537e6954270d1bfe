/* The walks of bpf/runtime/, made from outside the process. */
#pragma once

#include "bpf/runtime/walk.h"
#include "runtime/runtime.h"

WALK_INLINE bool read_user(__u32 tid, void *out, __u32 size, __u64 address)
{
	return runtime_read((pid_t)tid, address, out, size);
}
