/* Processes and threads as /proc shows them. Any of them may be gone by the next call. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/vec.h"

enum {
	PROC_SELF = 0, /* in place of a pid, for proc_read_status() */
	PROC_COMM_SIZE = 16,
};

typedef VEC(pid_t) pid_list;

/* A process or a thread, from its stat and schedstat files. Times count from its start. */
struct proc_task {
	pid_t pid, tid, parent;
	uint64_t start_ticks; /* tells it from another that has taken its id */
	uint64_t user_ns, system_ns, children_ns, faults;
	uint64_t running_ns, queued_ns, runs; /* of a thread */
	uint64_t code_end, stack_start;       /* the latter is 0 without the right to trace it */
	unsigned int cpu;
	char state;
	bool kernel_thread;
	char comm[PROC_COMM_SIZE];
};

struct proc_status {
	pid_t pid, parent; /* of the process, also in a thread's file */
	pid_t inner_id;    /* of this process or thread, as it sees it */
	uint64_t threads, resident_bytes;
	uint64_t caught_signals; /* bit 0 is signal 1 */
	bool is_zombie, has_seccomp;
	bool in_inner_namespace; /* its PID namespace is below the one that /proc shows */
};

/* The caller frees the list, which is empty if it cannot be read. */
pid_list proc_list_processes(void);
pid_list proc_list_threads(pid_t pid);
size_t proc_count_own_descriptors(void);

/* These return false if the file cannot be read. */
bool proc_read_process(pid_t pid, struct proc_task *out);
bool proc_read_thread(pid_t pid, pid_t tid, struct proc_task *out);
/* On failure errno says why, and *out is all 0. */
bool proc_read_status(pid_t id, struct proc_status *out);
/* Reads the text of a stat file, which is changed. */
bool proc_parse_stat(char *text, struct proc_task *task);

/* NULL if it cannot be read. The caller frees it. */
char *proc_read_comm(pid_t pid);
/* Whether the thread is in a futex call that waits for a pthread mutex. */
bool proc_waits_for_mutex(pid_t pid, pid_t tid);

/* The text of /proc/locks, which the caller frees. */
char *proc_read_file_locks(void);
/* By that text, the pid that holds the lock on `inode` which `waiter_pid` waits for; or 0. */
long proc_file_lock_owner(const char *locks, uint32_t waiter_pid, uint64_t inode);
/* By that text, a pid other than `asker_pid` with a write lock on `inode`; or 0. */
long proc_file_lock_writer(const char *locks, uint32_t asker_pid, uint64_t inode);
/* Whether no process has this id: far quicker than not to find it in /proc. */
bool proc_is_gone(pid_t pid);
