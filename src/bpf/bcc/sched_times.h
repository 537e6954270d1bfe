/* What runqlat, runqslower and cpudist share with their BPF program. */
#pragma once

#include "bpf/bcc/shared.h"

enum sched_measure {
	MEASURE_QUEUED, /* from a wake-up or a preemption until the task runs */
	MEASURE_ON_CPU,
	MEASURE_OFF_CPU,
};

enum sched_output {
	OUTPUT_TOTAL, /* one histogram, the dense tally 0 */
	OUTPUT_BY_PID,
	OUTPUT_BY_TID,
	OUTPUT_BY_NAMESPACE,
	OUTPUT_EVENTS,
};

struct sched_settings {
	__u32 measure, output;
	__u64 unit_ns; /* of the histograms */
	__u64 min_ns;  /* of the events */
	bool with_idle;
};

struct slow_wait {
	struct task_event task;
	__u64 wait_ns;
	__u32 previous_tid;
	char previous_comm[COMM_SIZE]; /* empty for a task outside our PID namespace */
};
