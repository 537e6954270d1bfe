/* For a tool that prints a line an event. One ring for all CPUs keeps the events in order. */
#pragma once

#include "bpf/bcc/tool.h"

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 4 << 20);
} event_ring SEC(".maps");

static __always_inline void describe_task(struct task_event *event, const struct task_struct *task)
{
	event->time_ns = bpf_ktime_get_ns();
	event->pid = task_pid(task);
	event->tid = task_tid(task);
	BPF_CORE_READ_STR_INTO(&event->comm, task, comm);
}

static __always_inline void send_event(void *event, __u64 size)
{
	if (bpf_ringbuf_output(&event_ring, event, size, 0))
		count_loss(TOOL_LOSS_RING_FULL);
}
