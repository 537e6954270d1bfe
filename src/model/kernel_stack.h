/* What a kernel stack says of a wait or a wake-up. It may be missing, so nothing may need it. */
#pragma once

#include "capture/capture.h"

enum kernel_mark {
	KERNEL_LOCK = 1 << 0,
	KERNEL_FAULT = 1 << 1,
	KERNEL_RECLAIM = 1 << 2,
	KERNEL_STOPPED = 1 << 3,
	KERNEL_DISK = 1 << 4,
	KERNEL_NETWORK = 1 << 5,
	KERNEL_PIPE = 1 << 6,
	KERNEL_FUTEX = 1 << 7,
	KERNEL_SLEEP = 1 << 8,
	KERNEL_POLL = 1 << 9,
	KERNEL_EXIT = 1 << 10,
	KERNEL_CONSUMED = 1 << 11, /* a wake-up for what was sent on a unix socket has been read */
	KERNEL_FROZEN = 1 << 12,
	KERNEL_IO_WORKER = 1 << 13,
	/* Of the leaf only: named for a lock, and may have jumped to a lock's function. */
	KERNEL_LOCK_WRAPPER = 1 << 14,
};

struct kernel_facts {
	uint32_t marks;       /* of any frame */
	uint32_t lock_caller; /* the frame that asked for the kernel lock */
};

/* By stack id. The caller frees it. */
struct kernel_facts *kernel_facts_create(const struct capture *capture);

/* "mmap lock", "inode lock", ... for the function that asked for it, or NULL. */
const char *kernel_lock_name(const char *caller);
