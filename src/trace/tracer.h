/* The recorder's BPF programs: loading them with the best hooks, and reading what they send. */
#pragma once

#include "trace/ring.h"
#include "trace/target.h"

struct tracer;

struct tracer_options {
	const struct target *target;
	uint64_t threshold_ns;
	uint64_t cpu_period_ns; /* 0: no on-CPU samples */
	uint32_t stack_size;
	uint32_t ring_size; /* of all the stacks' rings: a power of two, and whole pages */
	uint32_t max_rate;
	bool no_waits, no_wakers;
	bool loads_all;          /* also the programs that are not needed yet */
	const char *resume_hook; /* by name; NULL for the best that works */
};

/* After loader_prepare(). Begins to load the programs, and another object may do so beside them. */
struct error *tracer_create(const struct tracer_options *options, struct tracer **out);
/* Waits for that. Threads that exist already are traced from the first snapshot on. */
struct error *tracer_attach(struct tracer *tracer);
void tracer_destroy(struct tracer *tracer);
DEFINE_CLEANUP(struct tracer *, tracer_destroy)

const char *resume_hook_name(enum resume_hook hook);
const char *tracer_resume_hook(const struct tracer *tracer);
volatile struct recorder_control *tracer_control(struct tracer *tracer);
const volatile struct loss_counter *tracer_losses(const struct tracer *tracer);

/* For another object to load with, before tracer_attach(). */
struct kernel_types *tracer_kernel_types(struct tracer *tracer);
/* The task storage of bpf/traced_thread.h, for another BPF object to share. */
int tracer_threads_map_fd(const struct tracer *tracer);
/* Likewise the map that holds tracer_control(), and where that is in its one value. */
int tracer_globals_map_fd(const struct tracer *tracer, uint32_t *control_offset);

/* Polls readable when a ring is filling up. Read on a timer too. */
int tracer_fd(const struct tracer *tracer);
void tracer_read_stacks(struct tracer *tracer, record_handler *handler, void *context);
void tracer_read_ledgers(struct tracer *tracer, record_handler *handler, void *context);
/* For any thread: ring_spill() for each ring. */
void tracer_spill(struct tracer *tracer);
/* Visits every task of our PID namespace, a few at a time. */
struct error *tracer_snapshot(struct tracer *tracer, enum snapshot snapshot,
			      record_handler *handler, void *context);

/*
 * For a process_key or a service, from the next shifts_version on. False if MAX_RAISED_SHARES are
 * raised already.
 */
bool tracer_set_shifts(struct tracer *tracer, uint64_t key, struct share_shifts shifts);

/* The next snapshot takes on the thread. False if MAX_FOLLOWED are followed already. */
bool tracer_follow(struct tracer *tracer, uint64_t key);
void tracer_unfollow(struct tracer *tracer, uint64_t key);
/* Traces this target's containers in place of the earlier ones, from the next snapshot on. */
struct error *tracer_renew_containers(struct tracer *tracer, const struct target *target);
