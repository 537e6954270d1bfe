/* Every tool's BPF program includes this. src/bcc/collector.c is the other side. */
#pragma once

#include "bpf/bcc/shared.h"
#include "bpf/target.h"

char program_license[] SEC("license") = "Dual MIT/GPL";

struct tool_control tool_control;

static __always_inline void count_loss(enum tool_loss cause)
{
	__sync_fetch_and_add(&tool_control.losses[cause], 1);
}
