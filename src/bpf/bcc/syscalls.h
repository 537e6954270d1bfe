/* What syscount shares with its BPF program. */
#pragma once

#include "bpf/bcc/shared.h"

/* A call is known by its number in host/call_numbers.h. */
/* Marks a number above the native calls, which must not pass for that of a 32-bit call. */
#define CALL_UNASSIGNED 0x80000000U
#define CALL_DENSE_LIMIT 512

/* A tally's id is a pid if this is its detail[0], and otherwise a call. */
#define KEYED_BY_PID 1

enum syscall_grouping {
	GROUP_BY_CALL,
	GROUP_BY_PROCESS,
	GROUP_BY_EACH, /* counts every call twice, once each way */
};

struct syscall_settings {
	__u32 grouping;
	__u32 only_call; /* if `one_call` */
	__u32 only_errno;
	__u32 sigreturn_call;
	bool one_call, only_failures, timed;
};

struct syscall_counters {
	__u64 count, total_ns;
};
