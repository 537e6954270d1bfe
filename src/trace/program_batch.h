/*
 * Has the kernel verify an object's programs side by side, one on each CPU. libbpf loads them in
 * turn, and that would be most of a recording's start. They must be declared with BATCHED() or
 * ON_DEMAND().
 *
 *	skeleton = NAME_bpf__open_opts(&types.open_options);
 *	TRY(program_batch_start(&batch, &types, skeleton->skeleton, "load them"));
 *	TRY(program_batch_finish(&batch));
 *	...
 *	program_batch_deinit(&batch);
 *	NAME_bpf__destroy(skeleton);
 */
#pragma once

#include "base/vec.h"
#include "trace/kernel_types.h"

/* Zero-initialise it. */
struct program_batch {
	VEC(struct batched_program *) programs;
	const struct kernel_types *types;
	const char *action;
	bool loads_all; /* ON_DEMAND() programs are like the others. Set it before the start */
};

/* Before any such object is opened. */
void program_batch_register(void);

/* Creates the maps, and leaves the programs to threads. An error says that it cannot `action`. */
struct error *program_batch_start(struct program_batch *batch, struct kernel_types *types,
				  struct bpf_object_skeleton *skeleton, const char *action);
/* Waits for them, after which they can be attached. It leaves out those that are ON_DEMAND(). */
struct error *program_batch_finish(struct program_batch *batch);
/* Loads one of those, unless that is done. */
struct error *program_batch_demand(struct program_batch *batch, const struct bpf_program *program);
/* For an iterator of either kind: gives a descriptor whose reads run one pass of it. */
struct error *program_batch_iterate(struct program_batch *batch, const struct bpf_program *program,
				    int *fd);
void program_batch_deinit(struct program_batch *batch);
