#include "unwind/jit.h"

#include <sys/param.h>

#include "base/pattern.h"
#include "base/units.h"

#define PERF_MAP_INTERVAL_NS (10 * NS_PER_MS)
#define REOPEN_INTERVAL_NS (10 * NS_PER_MS)
/* A map that is slow to read gets at most this share of our time. */
#define READING_SHARE 10
#define FIRST_SEEK_INTERVAL_NS NS_PER_MS
#define LAST_SEEK_INTERVAL_NS (2 * NS_PER_S)
#define RUNTIME_START_NS NS_PER_S

void jit_deinit(struct jit_state *jit)
{
	perf_map_destroyp(&jit->map);
	if (jit->source)
		jit->source->close(jit->source_state);
}

void jit_open_perf_map(struct jit_state *jit, const struct file_owner *owner, uint64_t time_ns)
{
	if (jit->map || time_ns < jit->map_sought_ns + PERF_MAP_INTERVAL_NS)
		return;
	jit->map_sought_ns = time_ns;
	jit->map = perf_map_open(owner);
}

static void refresh_map(struct jit_state *jit, struct jit_process *process)
{
	uint64_t start_ns = clock_ns(CLOCK_MONOTONIC);

	if (!jit->map || !perf_map_refresh(jit->map)) {
		/* A deleted map still serves, until there is a new one. */
		struct perf_map *opened = perf_map_open(process->owner);

		if (!opened) {
			jit->map_fresh_until_ns = start_ns + REOPEN_INTERVAL_NS;
			return;
		}
		perf_map_destroyp(&jit->map);
		jit->map = opened;
		process->has_perf_map = true;
		perf_map_refresh(opened);
	}

	uint64_t spent_ns = clock_ns(CLOCK_MONOTONIC) - start_ns;

	jit->map_fresh_until_ns =
		start_ns + (spent_ns > 10 * NS_PER_MS ? spent_ns * READING_SHARE : 0);
	if (perf_map_overflowed(jit->map))
		notes_add(process->notes,
			  "the perf map of process %d is so large that only its newest names are "
			  "used; with Node, --perf-basic-prof-only-functions makes it smaller",
			  process->owner->pid);
}

static bool has_module(const struct space *space, const char *patterns)
{
	vec_for_each(mapping, &space->mappings)
		if (mapping->file &&
		    pattern_list_matches(patterns, basename(mapping->file->region.path)))
			return true;
	return false;
}

/* One that can read the process comes first, as a program may embed two runtimes. */
static const struct jit_source *source_of(const struct jit_process *process)
{
	const struct jit_source *found = NULL;

	registry_for_each(source, jit_sources)
		if ((*source)->modules && (!found || (*source)->open) &&
		    has_module(process->space, (*source)->modules))
			found = *source;
	return found;
}

/* A runtime runs some generated code before its tables are ready. */
static void seek_source(struct jit_state *jit, const struct jit_process *process, uint64_t time_ns)
{
	if (jit->source || time_ns < jit->seek_ns)
		return;
	jit->seek_interval_ns =
		MIN(2 * jit->seek_interval_ns ?: FIRST_SEEK_INTERVAL_NS, LAST_SEEK_INTERVAL_NS);
	jit->seek_ns = time_ns + jit->seek_interval_ns;

	const struct jit_source *source = source_of(process);

	jit->source_state = source && source->open ? source->open(process) : NULL;
	if (jit->source_state)
		jit->source = source;
}

static bool is_interpreter(const char *function)
{
	registry_for_each(source, jit_sources)
		if ((*source)->interpreter && pattern_matches((*source)->interpreter, function))
			return true;
	return false;
}

static void advise(struct jit_state *jit, struct jit_process *process)
{
	char first[2];

	if (jit->advised)
		return;
	jit->advised = true;
	if (!jit->map_fresh_until_ns)
		refresh_map(jit, process);
	if (!file_read_proc(process->owner->tid, "cmdline", first, sizeof(first)))
		return; /* It is gone, and its flags with it. */

	const struct jit_source *source = jit->source ?: source_of(process);

	if (source && source->advise)
		source->advise(jit->source_state, process);
	else if (!jit->map)
		notes_add(process->notes,
			  "process %d runs generated code, which shows as [jit]; have its runtime "
			  "write the names to /tmp/perf-PID.map",
			  process->owner->pid);
}

static void note_gap(struct jit_state *jit, const struct jit_process *process)
{
	if (jit->gap_noted)
		return;
	jit->gap_noted = true;

	const struct jit_source *source = jit->source ?: source_of(process);

	if (source && source->advise_on_gap)
		source->advise_on_gap(jit->source_state, process);
}

static uint32_t function_from_map(struct jit_state *jit, const struct jit_process *process,
				  uint64_t address)
{
	struct perf_map_entry *entry = perf_map_find(jit->map, address);

	if (!entry) {
		note_gap(jit, process);
		return 0;
	}
	if (!entry->tag) {
		_cleanup_free_ char *raw = perf_map_name(jit->map, entry);

		entry->tag = jit_frames_add(process->frames, raw);
	}
	return entry->tag;
}

/* It is too early to say what such a one lacks. */
static bool is_starting(const struct jit_state *jit, const struct jit_process *process,
			uint64_t time_ns)
{
	if (jit->source || !process->since_ns || time_ns >= process->since_ns + RUNTIME_START_NS)
		return false;

	const struct jit_source *source = source_of(process);

	return source && source->open;
}

bool jit_find_in_source(struct jit_state *jit, const struct jit_process *process,
			const struct jit_query *query, struct jit_code *out)
{
	seek_source(jit, process, query->time_ns);
	return jit->source && jit->source->find(jit->source_state, process, query, out);
}

void jit_find(struct jit_state *jit, struct jit_process *process, const struct jit_query *query,
	      struct jit_code *out)
{
	seek_source(jit, process, query->time_ns);
	if (!jit->advised && !is_starting(jit, process, query->time_ns))
		advise(jit, process);
	if (jit_find_in_source(jit, process, query, out))
		return;
	if (query->time_ns > jit->map_fresh_until_ns)
		refresh_map(jit, process);

	uint32_t number = jit->map ? function_from_map(jit, process, query->address) : 0;

	out->count = 1;
	out->has_generated_caller = false;
	out->frames[0] = jit_frames_get(process->frames, number);
	out->rule = (struct rule){ .kind = RULE_FRAME_POINTER };
}

bool jit_amends_file(const char *module)
{
	registry_for_each(source, jit_sources)
		if ((*source)->amended_modules &&
		    pattern_list_matches((*source)->amended_modules, module))
			return true;
	return false;
}

void jit_amend_in_file(struct jit_state *jit, struct jit_process *process,
		       const struct jit_query *query, struct jit_code *out)
{
	seek_source(jit, process, query->time_ns);
	/* An interpreter may run for a while before there is any generated code. */
	if (!jit->advised && is_interpreter(out->frames[0]->name))
		advise(jit, process);
	if (jit->source && jit->source->amend_in_file)
		jit->source->amend_in_file(jit->source_state, process, query, out);
}

void jit_forget(struct jit_state *jit)
{
	if (jit->source)
		jit->source->forget(jit->source_state);
	if (jit->map)
		perf_map_clear_tags(jit->map);
}
