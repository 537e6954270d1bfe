/* What map_changes.bpf.c says to trace/map_changes.c. Times are CLOCK_MONOTONIC. */
#pragma once

#include <linux/types.h>

enum map_change_kind {
	MAP_CHANGE_CODE,
	MAP_CHANGE_EXEC,
	MAP_CHANGE_FORK,
	MAP_CHANGE_EXIT,
};

struct map_change {
	__u64 time_ns;
	__u64 start, end; /* CODE: where a file was mapped, if one was */
	__u32 kind, pid, tid, parent;
};

struct map_calls {
	int mmap, mprotect;
};
