/* Starts the BPF programs that more than one command uses. The target is borrowed. */
#pragma once

#include "base/units.h"
#include "bcc/collector.h"
#include "bpf/bcc/interrupts.h"
#include "bpf/bcc/sched_times.h"
#include "bpf/bcc/syscalls.h"

/* Gives tallies of struct histogram, or events of struct slow_wait. */
struct error *collect_sched_times(struct collector *collector, const struct target *target,
				  const struct sched_settings *settings);
/* Gives a linear struct histogram for each CPU, of how many targets were waiting for it. */
struct error *collect_queue_lengths(struct collector *collector, const struct target *target);
/* Gives tallies of struct histogram; see name_interrupts(). */
struct error *collect_interrupts(struct collector *collector, const struct target *target,
				 const struct interrupt_settings *settings);
/* Gives tallies of struct syscall_counters. A `parent` other than 0 keeps only its children. */
struct error *collect_syscalls(struct collector *collector, const struct target *target,
			       const struct syscall_settings *settings, pid_t parent);

/* Gives each tally of collect_interrupts() its name, and merges those that have the same. */
void name_interrupts(struct tallies *tallies);
/* Whether the filter lets every task of the machine through. */
bool filter_takes_everything(const struct target_filter *filter);
/* For -I: the idle task is part of no narrower target. */
struct error *check_idle_is_in(const struct target *target);
/* Whether the machine can have a CPU of this number; if not, the error names `flag`. */
struct error *check_cpu_number(const char *flag, uint64_t cpu);
/* The name of a call of collect_syscalls(). */
struct short_text call_name(uint32_t call);
