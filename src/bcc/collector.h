/* Loads and reads a BPF program that includes bpf/bcc/tool.h. It prints nothing. */
#pragma once

#include "bpf/bcc/shared.h"
#include "trace/kernel_types.h"
#include "trace/loader.h"
#include "trace/target.h"

/* Zero-initialise it. */
struct collector {
	const struct target *target;
	struct kernel_types types; /* until it has started */
	void *bpf;                 /* the generated struct */
	struct bpf_object_skeleton *skeleton;
	struct tool_control *control;
	struct links links; /* add uprobes and perf events here, after collector_start() */
	uint64_t losses_taken[TOOL_LOSS_COUNT];
};

/*
 * Opens skeleton NAME into `bpf`, a `struct NAME *` that the collector owns, aimed at the target,
 * which is borrowed. Returns from the calling function on an error. Set the program's constants
 * next, and then call collector_start().
 */
#define COLLECTOR_OPEN(collector_, NAME, bpf_, target_)                           \
	do {                                                                      \
		TRY(collector_prepare(collector_, target_));                      \
		(bpf_) = NAME##__open_opts(&(collector_)->types.open_options);    \
		if (!(bpf_))                                                      \
			return loader_error(errno, "open the BPF programs");      \
		(collector_)->bpf = (bpf_);                                       \
		(collector_)->skeleton = (bpf_)->skeleton;                        \
		(collector_)->control = &(bpf_)->bss->tool_control;               \
		TRY(target_make_filter(target_, &(bpf_)->rodata->target_filter)); \
	} while (0)

/* The macro's first step. */
struct error *collector_prepare(struct collector *collector, const struct target *target);
/* Before collector_start(): shrinks "keyed_tallies" or "event_ring" in a run that will not use it.
 */
void collector_leave_unused(struct collector *collector, const char *map_name);
/* Loads the programs, attaches those on tracepoints, and runs the iterators once. */
struct error *collector_start(struct collector *collector);
/* Samples every CPU at about `hz`, by the CPU clock. */
struct error *collector_sample(struct collector *collector, const struct bpf_program *program,
			       unsigned int hz);
/* NULL if there is none of that name. */
struct bpf_map *collector_map(const struct collector *collector, const char *name);
/* Adds to `losses` what was lost since the last call. */
void collector_take_losses(struct collector *collector, uint64_t losses[TOOL_LOSS_COUNT]);
void collector_deinit(struct collector *collector);

/* One sum of bpf/bcc/tally.h. A dense one has only `key.id`, and no label. */
struct tally_sum {
	struct tally_key key;
	struct tally_label label;
	void *counters; /* the program's TALLY_COUNTERS */
};

/* Zero-initialise it. */
struct tallies {
	VEC(struct tally_sum) all;
	struct arena arena;
};

/* Takes the tallies that have counted anything since the last call, in the order of their ids. */
struct error *collector_take_tallies(struct collector *collector, struct tallies *out);
void tallies_deinit(struct tallies *tallies);
