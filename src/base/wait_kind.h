/* What a stretch of time was spent on. The names are part of the JSON report. */
#pragma once

#include <stdbool.h>

enum wait_kind {
	KIND_CPU,
	KIND_RUNQUEUE,
	KIND_THROTTLED,
	KIND_LOCK,
	KIND_CONDITION,
	KIND_DISK,
	KIND_NETWORK,
	KIND_PIPE,
	KIND_POLL,
	KIND_SLEEP,
	KIND_FAULT,
	KIND_CHILD,
	KIND_CHANNEL,
	KIND_GC,
	KIND_DEADLOCK,
	KIND_FROZEN,
	KIND_OTHER,
	KIND_COUNT,
};

/* "cpu", "runqueue", ... */
const char *kind_name(enum wait_kind kind);
/* KIND_COUNT if there is none of that name. */
enum wait_kind kind_from_name(const char *name);

/* What a wait did with its resource, where the kind alone does not say. */
enum wait_operation {
	OP_NONE,
	OP_READ,
	OP_WRITE,
	OP_FSYNC,
	OP_METADATA, /* open, rename, stat and the like */
	OP_ASYNC,    /* the wait for asynchronous I/O to complete */
	OP_CONNECT,
	OP_ACCEPT,
	OP_RWLOCK,
	OP_SEMAPHORE,
	OP_TIMED_LOCK, /* a mutex or a semaphore: stripped glibc does not show which */
	OP_FILE_LOCK,
	OP_KERNEL_LOCK,
	OP_JOIN,
	OP_SIGNAL,
	OP_STOPPED,
	OP_RECLAIM,
	OP_COUNT,
};

/* "", "read", "write", "fsync", ... */
const char *operation_name(enum wait_operation operation);

struct wait_class {
	enum wait_kind kind;
	enum wait_operation operation;
	const char *label; /* stands for the resource, unless it is NULL */
};

/* Unlike other locks, a semaphore may be how work reaches a thread that has none. */
static inline bool may_be_semaphore(enum wait_operation operation)
{
	return operation == OP_SEMAPHORE || operation == OP_TIMED_LOCK;
}
