/* What the recorder's BPF programs and user space say to each other. Times are CLOCK_MONOTONIC. */
#pragma once

#include "base/arch.h"
#include "bpf/ledger.h"
#include "bpf/runtime_layout.h"
#include "bpf/target_filter.h"
#include "host/call_numbers.h"

#define MAX_KERNEL_DEPTH 127
#define MAX_SPANS 4
#define MAX_PATH_SIZE 512
#define MAX_FOLLOWED 256
#define TARGET_MARKS 16384
#define MAX_STACK_RINGS 16
#define MAX_RAISED_SHARES 16384

/* How the recorder gets to run in a thread that has just stopped waiting, best first. */
enum resume_hook {
	RESUME_SCHED_EXIT,
	RESUME_KPROBE,
	RESUME_SYS_EXIT,
	RESUME_HOOK_COUNT,
};

/* Where a system call has the descriptor that it waits on. */
enum descriptor_place {
	DESCRIPTOR_NONE,
	DESCRIPTOR_FIRST, /* its first argument */
	DESCRIPTOR_POLL,
	DESCRIPTOR_SELECT,
	DESCRIPTOR_EPOLL,
	DESCRIPTOR_URING,
	DESCRIPTOR_FUTEX,   /* none, but a word that may be a mutex */
	DESCRIPTOR_REFUSED, /* none: a sleep, which may be for a file lock that was just refused */
};

/* Fixed before the programs load. */
struct recorder_settings {
	__u64 threshold_ns;
	__u64 cpu_period_ns;
	__u32 stack_size; /* the most bytes to copy */
	__u32 ring_count, cpus_per_ring;
	__u32 ring_size; /* of each */
	__u32 ledger_ring_size;

	__u32 max_rate; /* records a second */
	bool no_waits, no_wakers;
	bool can_read_tasks; /* the iterator may sleep, and read another task's memory */
	bool can_find_percpu;
	__u8 descriptor_places[MAX_SYSCALLS];
};

/* What a pass over the tasks does. The first two also take on new targets. */
enum snapshot {
	SNAPSHOT_NEW,     /* gives the ledgers of the new ones */
	SNAPSHOT_LEDGERS, /* gives every ledger so far */
	SNAPSHOT_WAITS,   /* after the cut: gives each wait that the cut went through */
};

/* Changed by user space while the programs run. */
struct recorder_control {
	__u64 start_ns, cut_ns; /* of the window */
	__u64 stop_ns;          /* the cut, if no window follows it */
	__u64 raise_at_fill;    /* a ring this full doubles the threshold */
	__u64 young_since_ns;   /* the processes of a service that began later have one share */
	__u32 threshold_shift;  /* the least, for every process */
	__u32 stretch_shift; /* shorter waits are sampled by the larger of this and the threshold */
	__u32 shifts_version; /* counts up after a change of those three, or of a share */
	__u32 snapshot;
	__u32 runtime_kinds; /* a bit for each that `runtimes` has held */
	bool collected;      /* the waits that the cut went through need no more records */
	/* The kernel side sets these two, which spare it lookups, and never clears them. */
	bool has_connections;
	bool target_marks[TARGET_MARKS]; /* by the remainder of the tgid, if a target had it */
	struct runtime_slot runtimes[RUNTIME_SLOTS];
};

/* How often a share of the budget has had its threshold, and its on-CPU period, doubled. */
struct share_shifts {
	__u8 waits, samples;
};

enum kernel_loss {
	LOSS_RING_FULL,
	LOSS_LEDGER_RING_FULL,
	LOSS_NO_STORAGE,
	LOSS_NO_RESUME, /* the resume hook did not run for a chosen wait */
	LOSS_NEW_CPU,   /* it has no scratch slots */
	KERNEL_LOSS_COUNT,
};

struct loss_counter {
	__u64 events, ns;
};

enum task_role {
	ROLE_UNTRACED,
	ROLE_FOLLOWED,
	ROLE_TARGET,
};

struct identity {
	__u64 key, process_key; /* unlike ids, never reused */
	__u64 service;          /* the same for tasks that are in the same cgroups */
	__u64 process_start_ns;
	__u32 tid, pid, parent_pid;
	__u32 inner_tid, inner_namespace; /* the thread's id as it sees it */
	__u8 role;
	bool kernel_thread, idle_task;
	bool nested; /* in a PID namespace below ours */
	char comm[COMM_SIZE], process_comm[COMM_SIZE];
};

enum record_type {
	RECORD_LEDGER,
	RECORD_WAIT,       /* intervals off the CPU, and the stacks that the thread had in them */
	RECORD_CPU,        /* an on-CPU sample */
	RECORD_WAKER,      /* `thread` ends a chosen wait of `other`, whose record will follow */
	RECORD_USER_STACK, /* the user stack that earlier waits were promised */
	RECORD_FAULT,      /* the file whose page earlier waits were for */
	RECORD_RUNTIME,    /* after the header, what the thread's runtime needs for later records */
};

struct record_header {
	__u32 type, size;
	__u64 time_ns;
	__u64 sent_ns; /* orders the stacks' rings; 0 for "as soon as its ring gets to it" */
	struct identity thread;
};

struct ledger_record {
	struct record_header header;
	struct period closed; /* ends at a cut; zeros if the thread has seen none */
	struct period open;
	__u64 join_address; /* the futex that a thread joining this one waits on */
	bool exited;
	bool used_sockets; /* a request or a call may name it */
};

enum span_flags {
	SPAN_CLIPPED_START = 1 << 0,
	SPAN_CLIPPED_END = 1 << 1,
	SPAN_IO_WAIT = 1 << 2,
	SPAN_PREEMPTED = 1 << 3,
	SPAN_FROZEN_V1 = 1 << 4,
	SPAN_FROZEN_V2 = 1 << 5,
	SPAN_FROZEN = SPAN_FROZEN_V1 | SPAN_FROZEN_V2, /* the record's path is then a cgroup's */
};

/* A chosen interval in one state. */
struct span {
	__u64 start_ns, duration_ns, weight_ns;
	__u16 task_state;
	__u8 state, flags;
	__u32 padding; /* older verifiers want every byte of a function's argument written */
};

enum socket_end {
	SOCKET_END_UNKNOWN,
	SOCKET_END_LISTENING,
	SOCKET_END_ACCEPTED,
	SOCKET_END_OUTBOUND,
};

/* An open file, described while it is open. `mode` or `inode` is set unless there is none. */
struct file_facts {
	__u64 inode;
	__u32 filesystem; /* its magic number */
	__u16 mode;
	__u16 family, socket_type;
	__u16 local_port, peer_port;
	__u8 socket_end;
	__u8 local_address[16], peer_address[16];
	__u32 peer_pid;
};

enum stack_record_flags {
	STACK_HAS_REGS = 1 << 0,
	STACK_USER_FOLLOWS = 1 << 1, /* in a RECORD_USER_STACK, when the system call returns */
	STACK_POLL_WRITES = 1 << 2,
	STACK_KILLED = 1 << 3, /* only the thread's death ended the wait */
	STACK_SPARSE = 1 << 5, /* the copy of the user stack leaves out `blank_pages` */
	STACK_IO_WORKER = 1 << 6,
	STACK_URING_STORAGE = 1 << 7, /* the ring waited for its file, and for nothing else */
};

/* A large local array is mostly pages of zeros. Without them, a copy can reach this far. */
#define STACK_PAGE_BYTES 4096ULL
#define SPARSE_STACK_PAGES 256
#define SPARSE_STACK_BYTES (SPARSE_STACK_PAGES * STACK_PAGE_BYTES)

/*
 * Followed by, in this order and each padded to 8 bytes: kernel addresses, leaf first; the file's
 * path; the cgroup's path; the runtime's context; the user stack. A path is its components, last
 * first, each ending in a NUL; an empty one at the end says that the path was cut.
 */
struct stack_record {
	struct record_header header;
	struct identity other; /* who had the CPU before, or who is woken; key 0 for nobody */
	struct span spans[MAX_SPANS];
	struct file_facts file;
	__u64 quota_ns, period_ns;
	__u64 regs[ARCH_REG_COUNT];
	__u64 sched_function; /* called by the kernel stack's leaf, and left out of it; or 0 */
	__u64 uring_file;     /* for the kernel side only */
	__u64 thread_pointer;
	__u64 stack_address;
	__u64 stack_extent; /* the bytes from there to the top, or 0 if that is unknown */
	__u64 blank_pages[SPARSE_STACK_PAGES / 64]; /* a bit each, from that of stack_address */
	__u32 mutex_owner; /* with STACK_KILLED: its tid, as the waiter sees it */
	__u32 refused_fd; /* 1 + the descriptor whose lock was refused just before the wait, or 0 */
	__u32 stack_size; /* from the iterator: how much user space should copy */
	__u16 kernel_size, path_size, cgroup_size, runtime_size;
	__u16 cpu;
	__u8 span_count, flags;
	__u8 own_shift;    /* of the thread's threshold, or of its on-CPU samples */
	__u8 least_shift;  /* of every process's threshold */
	__u8 uring_opcode; /* of the request that `file` is from */
	__u8 runtime;      /* enum runtime_kind: whose context follows */
};

/* Room for all that follows a stack record but the user stack. */
#define RECORD_EXTRA_SIZE 12800

/* Each CPU builds records in slots of its own. Programs that share one cannot interrupt each other.
 */
enum scratch_slot {
	SLOT_RESUME,    /* in the thread, with preemption off: the resume hook, and faults */
	SLOT_SCHEDULER, /* with interrupts off: switches, wake-ups, and the timer of on-CPU samples
			 */
	SLOTS_PER_CPU,
};
