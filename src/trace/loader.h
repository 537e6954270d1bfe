/* What every BPF-based command needs around loading and attaching its programs. */
#pragma once

#include <bpf/libbpf.h>
#include <linux/perf_event.h>

#include "base/error.h"
#include "base/vec.h"

/*
 * Call it before opening a skeleton. Checks what can be known without loading, and silences libbpf
 * unless WALLPROF_DEBUG is set.
 */
struct error *loader_prepare(void);
bool loader_is_verbose(void);

/* The error, with its cure, for a libbpf call that failed with `code` while trying to `action`. */
struct error *loader_error(int code, const char *action);
/* Likewise for perf_event_open(2). */
struct error *perf_event_error(int code, const char *action);
/* Fails, with the cause, if we may open no perf event at all. */
struct error *perf_events_check(const char *action);

/* The sections of trace/program_batch.h begin with one of these. */
#define BATCHED_PREFIX "batched/"
#define ON_DEMAND_PREFIX "on_demand/"
/* The name of its section, without them. */
const char *usual_section(const struct bpf_program *program);

/* Attachments that end together. Zero-initialise it. */
struct links {
	VEC(struct bpf_link *) all;
};

/* Takes what a bpf_program__attach*() call on `program` returned, which may be NULL. */
struct error *links_add(struct links *links, const struct bpf_program *program,
			struct bpf_link *link);
/* Runs `program` on each overflow of a perf event, on every CPU that is online. */
struct error *links_add_perf_event(struct links *links, const struct bpf_program *program,
				   const struct perf_event_attr *attributes);
void links_deinit(struct links *links);
