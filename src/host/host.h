/* Facts about this kernel and our rights. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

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
/* One more than the highest number that a CPU can have. There may be gaps below it. */
int host_cpu_limit(void);
/* Likewise for those that are plugged in. A virtual machine may have room for hundreds more. */
int host_present_cpu_limit(void);
/* Such as "0.20 0.18 0.12 1/80 11206": averages, runnable and all threads; or NULL. Free it. */
char *host_load_text(void);
size_t host_runnable_threads(void);
/* The device of a mount's superblock, which on Btrfs is not the one that stat() gives; or 0. */
dev_t host_mount_device(uint64_t mount_id);
/* For perf_event_attr.type, or -1 if there are no uprobes. */
int host_uprobe_event_type(void);
/* How wide a pid can be in print. */
int host_pid_digits(void);
