/* What hardirqs and softirqs share with their BPF program. */
#pragma once

#include "bpf/bcc/shared.h"

#define SOFTIRQ_LIMIT 16

struct interrupt_settings {
	__u64 unit_ns;
	__s32 cpu; /* -1 for all */
	bool hard; /* gives keyed tallies, named after the handler */
	bool soft; /* gives dense tallies, by the softirq's number */
};
