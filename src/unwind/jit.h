/* Names one process's generated code, by its runtime or a perf map, and advises where that fails.
 */
#pragma once

#include "symbols/perf_map.h"
#include "unwind/jit_frames.h"

/* Zero-initialise it. */
struct jit_state {
	struct perf_map *map;
	uint64_t map_sought_ns, map_fresh_until_ns;
	const struct jit_source *source; /* NULL until one has opened */
	void *source_state;
	uint64_t seek_ns, seek_interval_ns;
	bool advised, gap_noted;
};

void jit_deinit(struct jit_state *jit);

/* For when it maps anonymous code: its first stack through that may reach us after its end. */
void jit_open_perf_map(struct jit_state *jit, const struct file_owner *owner, uint64_t time_ns);
/* False unless the process's runtime knows the code. */
bool jit_find_in_source(struct jit_state *jit, const struct jit_process *process,
			const struct jit_query *query, struct jit_code *out);
/* Code that has no name gives the frame "[jit]". */
void jit_find(struct jit_state *jit, struct jit_process *process, const struct jit_query *query,
	      struct jit_code *out);
/* For when the frames are dropped: it holds their numbers. */
void jit_forget(struct jit_state *jit);
/* Whether a source has a say on the frames in this file that lack an unwind table. */
bool jit_amends_file(const char *module);
void jit_amend_in_file(struct jit_state *jit, struct jit_process *process,
		       const struct jit_query *query, struct jit_code *out);
