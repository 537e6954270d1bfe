/*
 * Sets uprobes. Each lives by a descriptor, so the kernel takes it out, and lowers its semaphore,
 * however wallprof ends. Nothing here needs tracefs.
 */
#pragma once

#include <bpf/libbpf.h>

#include "probe/plan.h"

typedef VEC(int) fd_list;

/*
 * Before the program is loaded: readies it for one link a file (Linux 6.6) if the kernel has those,
 * and else for a perf event a site, each of which takes tens of milliseconds to remove.
 */
void uprobes_choose_method(struct bpf_program *program);

/* Probes the file in one process, or in all if `pid` is 0. ESRCH says that the process is gone. */
struct error *uprobes_attach(const struct bpf_program *program, struct elf_file *file,
			     const char *path, const site_list *sites, pid_t pid, fd_list *out);
/* Fails if the process runs on without its main thread, through which the kernel sets probes. */
struct error *uprobes_check_process(pid_t pid);
/* Closes them, many at a time, since each waits for the kernel; and empties the list. */
void uprobes_close(fd_list *fds);
