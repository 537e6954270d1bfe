/* Which code each process had at each time, kept up from the feed of mapping events. */
#pragma once

#include "trace/map_feed.h"
#include "unwind/jit.h"

/* One program in one process: an exec, or a new process with the same pid, starts another. */
struct process {
	struct file_owner owner;
	uint64_t serial;         /* never used twice */
	uint64_t since_ns;       /* 0 if it began before we looked */
	struct process *earlier; /* what had the pid before, kept a moment for late snapshots */
	struct space *space;
	char *executable;
	uint64_t read_ns; /* when /proc was last read */
	bool complete;    /* no mapping has been missed */
	bool doubtful;    /* events were lost, so the mappings may be those of an earlier program */
	bool watched, files_open, exited;
	bool found_gone; /* by a look at /proc, before any event told of its exit */
	struct jit_state jit;
};

struct liveness_check {
	pid_t pid;
	uint64_t serial, due_ns;
};

struct process_table {
	struct map_feed *feed;
	struct object_store *objects;
	struct notes *notes;
	struct map by_pid;
	VEC(struct liveness_check) checks; /* a queue, roughly in order of time */
	size_t checks_done;
	uint64_t next_serial, lost;
};

struct error *process_table_init(struct process_table *table, struct object_store *objects,
				 struct notes *notes, enum map_wakeups wakeups);
void process_table_deinit(struct process_table *table);
/* Applies the events up to time_ns, and forgets the processes that ended well before it. */
void process_table_advance(struct process_table *table, uint64_t time_ns);
/* Forgets the processes whose end was missed. */
void process_table_trim(struct process_table *table);

/* The process that had the pid at time_ns, with its files open; NULL if that cannot be known. */
struct process *process_watch(struct process_table *table, pid_t pid, pid_t tid, uint64_t time_ns);
/* Reads /proc again, unless that was done lately. */
void process_refresh(struct process_table *table, struct process *process, uint64_t time_ns);
struct object *process_object(struct process_table *table, const struct process *process,
			      struct mapped_file *file);
