/* Facts about this kernel and our rights. */
#pragma once

#include <stdbool.h>

#define HOST_BTF_PATH "/sys/kernel/btf/vmlinux"

/* Whether we hold a CAP_* capability. Being uid 0 says nothing either way. */
bool host_has_capability(int capability);
/* Whether our capabilities allow tracing with BPF. */
bool host_may_trace(void);
/* Debian's and Ubuntu's kernel.perf_event_paranoid has levels above 2, which CAP_PERFMON fails. */
bool host_perf_events_are_open(void);
/* The error number with which we are denied all perf events, or 0. */
int host_perf_refusal(void);
/* Whether a seccomp filter keeps SYS_bpf or SYS_perf_event_open from us. */
bool host_seccomp_refuses(long call);
bool host_has_btf(void);
bool host_has_kprobes(void);
/* Whether /proc/kallsyms shows us addresses. */
bool host_shows_kernel_symbols(void);
/* Older than 5.15, and without backports of its BPF features. */
bool host_kernel_is_too_old(void);
/* One more than the highest number that a CPU can have. There may be gaps below it. */
int host_cpu_limit(void);
