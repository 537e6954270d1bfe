/* What triage shares with its BPF program. */
#pragma once

#include "bpf/bcc/signals.h"

/* Keyed by pid. The label's name is that of the latest short-lived process. */
struct churn_counters {
	__u64 short_lived, short_lived_ns; /* descendants that began and ended while tracing */
	__u64 new_threads;
	__u64 signals; /* sent */
};
