/* What threadsnoop shares with its BPF program. */
#pragma once

#include "bpf/bcc/shared.h"

struct thread_event {
	struct task_event creator;
	__u64 function; /* 0 if the thread did not come from a probed pthread_create() */
	__u64 new_tid;
};
