/*
 * The rows of a capture, as the writer takes them and the reader gives them.
 * docs/reference/capture.md describes the file. The numbers of the enums and flags are part of the
 * format.
 *
 * A field named after a table holds the id of one of its rows, or 0 for none. Times count from the
 * start of the window. Text is raw, as the traced program gave it, and never NULL once read.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/frame_kind.h"
#include "base/thread_state.h"
#include "capture/socket_rows.h"

/* The one row of facts about the recording and its host. */
struct capture_info {
	uint64_t start_unix_ns;
	uint64_t window_ns;
	uint64_t cpu_period_ns; /* between on-CPU samples */
	uint32_t cpu_count;
	uint8_t complete;    /* 0 if the recorder was killed: the window ends at its last commit */
	const char *target;  /* in words, such as "pid 4121" */
	const char *request; /* what was timed, as --request had it */
	const char *version, *hostname, *kernel, *machine, *resume_hook;
};

struct capture_process {
	uint32_t pid, parent_pid;
	const char *comm;
	const char *executable;
	const char *cgroup;       /* its path in the unified hierarchy, or else in the cpu one */
	const char *runtime;      /* such as "go1.19", where one was recognised */
	const char *command_line; /* abridged; only of `-- COMMAND` and its descendants */
	/* The name is the start of the id if the engine gave none. A namespace is Kubernetes'. */
	const char *container, *container_id, *pod, *namespace;
};

enum thread_role {
	THREAD_TARGET,
	THREAD_FOLLOWED, /* woke a target thread, and has a ledger and events from then on */
	THREAD_SEEN,     /* only named, as a waker or holder: no ledger, no events */
	THREAD_ROLE_COUNT,
};

/* The states sum to end_ns - start_ns. */
struct capture_thread {
	uint64_t start_ns, end_ns;
	uint64_t state_ns[STATE_COUNT];
	uint64_t switches; /* how often it left a CPU */
	uint32_t process;
	uint32_t tid;
	uint8_t role;
	uint8_t kernel_thread;
	const char *comm; /* the last name that it had */
};

/* One code address. A function that calls from several places has several frames of one name. */
struct capture_frame {
	uint64_t address;         /* as the module's symbols count; 0 for a kernel frame */
	uint64_t function_offset; /* from the start of the named function */
	uint8_t kind;             /* enum frame_kind */
	const char *name;
	const char *module; /* the file's name without its directory, or "[kernel]" */
	const char *build_id;
};

/* Source positions of a frame: inlined functions innermost first, then the frame's own. */
struct capture_line {
	uint32_t frame;
	uint32_t line;
	const char *function, *file;
};

/* Stacks form a tree. A stack is the id of its leaf, and parent < id. */
struct capture_stack {
	uint32_t parent;
	uint32_t frame;
};

enum resource_type {
	RESOURCE_OTHER,
	RESOURCE_FUTEX,   /* name: the global that holds it, or else its address in hex */
	RESOURCE_FILE,    /* name: the path; for a page fault, that of the mapped file */
	RESOURCE_TCP,     /* name: the peer's ADDRESS:PORT; detail: ours. A listener: ours */
	RESOURCE_UDP,     /* as TCP; an unconnected socket counts as a listener */
	RESOURCE_UNIX,    /* name: the socket's path, if any; detail: the peer's comm */
	RESOURCE_PIPE,    /* name: "pipe:[INODE]", or a FIFO's path */
	RESOURCE_DEVICE,  /* name: the path of a terminal or another device */
	RESOURCE_SPECIAL, /* name: "[eventpoll]", "[eventfd]", "[timerfd]", ... */
	RESOURCE_CHILD,   /* name: "pid N" or "any child" */
	RESOURCE_CGROUP,  /* name: the frozen cgroup, or that with the quota; detail: its container
			   */
	RESOURCE_IPC,     /* name: "semaphore set N" or "message queue N" of System V */
	RESOURCE_TYPE_COUNT,
};

enum resource_flags {
	RESOURCE_LISTENING = 1 << 0,
	RESOURCE_ACCEPTED = 1 << 1, /* the server's end of a connection */
	RESOURCE_OUTBOUND = 1 << 2, /* the end that called connect() */
	RESOURCE_NAMED = 1 << 3,    /* a futex whose name is a symbol */
	RESOURCE_SHARED = 1 << 4,   /* a futex that other processes may use */
};

struct capture_resource {
	uint64_t address;             /* of a futex; otherwise an inode number, or 0 */
	uint64_t quota_ns, period_ns; /* of a cgroup */
	uint32_t process;             /* of a futex */
	uint32_t peer_pid;            /* of a unix socket, or the child waited for */
	uint8_t type;
	uint8_t flags;
	const char *name, *detail;
};

enum wake_source {
	WAKE_UNKNOWN, /* also: the wait had not ended */
	WAKE_THREAD,  /* `waker` did it; 0 if that is outside our PID namespace */
	WAKE_TIMER,
	WAKE_INTERRUPT, /* any other interrupt: see the waker's kernel stack */
	WAKE_SOURCE_COUNT,
};

enum event_flags {
	EVENT_CLIPPED_START = 1 << 0, /* under way when the thread's window began */
	EVENT_CLIPPED_END = 1 << 1,   /* still under way when the window ended */
	EVENT_UNINTERRUPTIBLE = 1 << 2,
	EVENT_IO_WAIT = 1 << 3,   /* the kernel counted it as iowait */
	EVENT_PREEMPTED = 1 << 4, /* runnable or throttled after running, not after a wake-up */
	EVENT_TIMEOUT = 1 << 5,   /* the futex, poll, select or epoll call had a time limit */
	EVENT_WRITING = 1 << 6,   /* a poll for room to write, not for input */
	/*
	 * A sample of a task that is not on a thread; no part of any ledger. `thread` is the
	 * first of its process, and `call` is the runtime's reason for the wait.
	 */
	EVENT_TASK = 1 << 7,
	EVENT_FROZEN = 1 << 8,         /* by a cgroup freezer; `resource` is the cgroup */
	EVENT_IO_WORKER = 1 << 9,      /* of a thread that io_uring started */
	EVENT_URING_STORAGE = 1 << 10, /* the ring waited for `resource`, and for nothing else */
	/* What the word of a futex wait held, which says what it is part of where no name does. */
	EVENT_FUTEX_TWO = 1 << 12,    /* 2 */
	EVENT_FUTEX_WAITER = 1 << 13, /* 2, in the waiter that musl's conditions put on the stack */
	EVENT_FUTEX_OWNED = 1 << 14,  /* a bit for "has waiters", and an owner or a count */
	EVENT_FUTEX_DRAINED = 1 << 15, /* as musl's semaphores are at zero */
};

/*
 * A sampled interval in one state. Sum weight_ns for totals: it equals duration_ns for a wait at
 * or above the threshold, and stands for many like it below. A running event is an on-CPU sample
 * at start_ns, with no duration. Events are in no particular order.
 */
struct capture_event {
	uint64_t start_ns, duration_ns, weight_ns;
	uint64_t task;
	uint32_t thread;
	uint32_t user_stack, kernel_stack;
	uint32_t call; /* the system call in progress */
	/*
	 * The command of futex (without its flags), fcntl or flock; a poll's descriptor count; the
	 * opcode of the io_uring request that `resource` is from.
	 */
	uint32_t operation;
	/* For a poll on several descriptors: the one that ended the wait, where that is known. */
	uint32_t resource;
	/*
	 * A thread. Runnable: the one that had the CPU. Blocked on a futex and clipped at the end:
	 * the owner that the lock's own memory names, or the thread being joined.
	 */
	uint32_t holder;
	uint32_t waker, waker_user_stack, waker_kernel_stack;
	uint32_t request; /* the one that it lies in; no column, for the reader works it out */
	/* Nor have these columns: see capture_load_within(). */
	uint32_t left_out : 31; /* how many more events have their weight in this one */
	uint32_t in_slice : 1;  /* kept as it is only because it lies in a slice */
	uint16_t flags;
	uint16_t cpu;
	uint16_t task_state; /* the kernel's __state while blocked */
	uint8_t state;
	uint8_t wake_source;
};

struct capture_call {
	const char *name;
};

/* Beside EVENT_CLIPPED_START, EVENT_CLIPPED_END and EVENT_TASK. */
enum request_flags {
	REQUEST_QUERY = 1 << 8,
};

/*
 * One timed call or query. The states sum to duration_ns. Those of a task say nothing: it has
 * no ledger, so all of its time is given as running.
 */
struct capture_request {
	uint64_t start_ns, duration_ns;
	uint64_t state_ns[STATE_COUNT];
	uint64_t task;
	uint32_t thread;
	uint32_t label;
	uint32_t literal; /* a label: the query with its literals, if they were asked for */
	int32_t left_out; /* as a socket request's */
	uint16_t flags;
	bool before_gap; /* its thread's next request was left out */
};

/* How long one pthread lock was held, under `wallprof locks --hold`. */
struct capture_hold {
	uint64_t address, count, total_ns, max_ns;
	uint32_t process;
	uint32_t size;    /* of the lock, whose futex words lie inside it */
	const char *name; /* as a futex's */
};

/* What a request was: a function's name or a query's text. */
struct capture_label {
	const char *text;
};

/*
 * How sparsely a process is recorded from time_ns on. A row without one is for them all, and the
 * higher of the two holds.
 */
struct capture_threshold {
	uint64_t time_ns, threshold_ns;
	uint64_t cpu_period_ns; /* between the on-CPU samples that are kept; 0 in format 1 */
	uint32_t process;
};

/* What was lost since the row before of the same cause. */
struct capture_loss {
	uint64_t time_ns, events, lost_ns;
	const char *cause, *cure;
};

/* Something that the reader of a report should know, such as a flag that would give names. */
struct capture_note {
	const char *text;
};

/* X(enum constant, table name, row type). A table refers only to those before it, or itself. */
#define CAPTURE_TABLES(X)                                                        \
	X(TABLE_INFO, infos, struct capture_info)                                \
	X(TABLE_PROCESSES, processes, struct capture_process)                    \
	X(TABLE_THREADS, threads, struct capture_thread)                         \
	X(TABLE_FRAMES, frames, struct capture_frame)                            \
	X(TABLE_LINES, lines, struct capture_line)                               \
	X(TABLE_STACKS, stacks, struct capture_stack)                            \
	X(TABLE_RESOURCES, resources, struct capture_resource)                   \
	X(TABLE_CALLS, calls, struct capture_call)                               \
	X(TABLE_LABELS, labels, struct capture_label)                            \
	X(TABLE_REQUESTS, requests, struct capture_request)                      \
	X(TABLE_HOLDS, holds, struct capture_hold)                               \
	X(TABLE_EVENTS, events, struct capture_event)                            \
	X(TABLE_THRESHOLDS, thresholds, struct capture_threshold)                \
	X(TABLE_LOSSES, losses, struct capture_loss)                             \
	X(TABLE_NOTES, notes, struct capture_note)                               \
	X(TABLE_SERVICES, services, struct capture_service)                      \
	X(TABLE_BUCKETS, buckets, struct capture_bucket)                         \
	X(TABLE_SOCKET_REQUESTS, socket_requests, struct capture_socket_request) \
	X(TABLE_SOCKET_CALLS, socket_calls, struct capture_socket_call)

#define TABLE_CONSTANT(constant, name, type) constant,
enum capture_table {
	CAPTURE_TABLES(TABLE_CONSTANT) TABLE_COUNT
};
#undef TABLE_CONSTANT

#define ROW_MEMBER(constant, name, type) type name;
union capture_row {
	CAPTURE_TABLES(ROW_MEMBER)
};
#undef ROW_MEMBER
