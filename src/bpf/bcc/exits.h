/* What exitsnoop shares with its BPF program. */
#pragma once

#include "bpf/bcc/shared.h"

struct exit_event {
	struct task_event task;
	__u64 age_ns;
	__u32 parent_pid;
	__s32 status; /* as wait() gives it */
};
