#include "base/wait_kind.h"

#include <string.h>

static const char *const names[KIND_COUNT] = {
	[KIND_CPU] = "cpu",
	[KIND_RUNQUEUE] = "runqueue",
	[KIND_THROTTLED] = "throttled",
	[KIND_LOCK] = "lock",
	[KIND_CONDITION] = "condition",
	[KIND_DISK] = "disk",
	[KIND_NETWORK] = "network",
	[KIND_PIPE] = "pipe",
	[KIND_POLL] = "poll",
	[KIND_SLEEP] = "sleep",
	[KIND_FAULT] = "fault",
	[KIND_CHILD] = "child",
	[KIND_CHANNEL] = "channel",
	[KIND_GC] = "gc",
	[KIND_DEADLOCK] = "deadlock",
	[KIND_FROZEN] = "frozen",
	[KIND_OTHER] = "other",
};

const char *kind_name(enum wait_kind kind)
{
	return names[kind];
}

enum wait_kind kind_from_name(const char *name)
{
	enum wait_kind kind = 0;

	while (kind < KIND_COUNT && strcasecmp(names[kind], name) != 0)
		kind++;
	return kind;
}

const char *operation_name(enum wait_operation operation)
{
	static const char *const operations[OP_COUNT] = {
		[OP_NONE] = "",
		[OP_READ] = "read",
		[OP_WRITE] = "write",
		[OP_FSYNC] = "fsync",
		[OP_METADATA] = "metadata",
		[OP_ASYNC] = "async",
		[OP_CONNECT] = "connect",
		[OP_ACCEPT] = "accept",
		[OP_RWLOCK] = "rwlock",
		[OP_SEMAPHORE] = "semaphore",
		[OP_TIMED_LOCK] = "timed",
		[OP_FILE_LOCK] = "file lock",
		[OP_KERNEL_LOCK] = "kernel lock",
		[OP_JOIN] = "join",
		[OP_SIGNAL] = "signal",
		[OP_STOPPED] = "stopped",
		[OP_RECLAIM] = "reclaim",
	};

	return operations[operation];
}
