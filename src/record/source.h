/*
 * A part of the recorder beside the scheduler's hooks, such as request timing or the language
 * runtimes. It is one static const struct and `REGISTER(record_sources, it);`.
 */
#pragma once

#include "base/registry.h"
#include "base/vec.h"
#include "bpf/events.h"
#include "capture/rows.h"
#include "unwind/unwinder.h"

struct recorder;
struct window;
struct observation;

/* All but `create` and `destroy` are optional. */
struct record_source {
	/* It has programs of its own, so it is created while the recorder's are being loaded. */
	bool is_early;
	/* After the hooks are attached. Leaves *state NULL if this recording has no use for it. */
	struct error *(*create)(struct recorder *recorder, void **state);
	void (*destroy)(void *state);
	/* Once all sources are created. */
	void (*attach)(void *state);
	/* Once the first window has begun and knows its threads. */
	struct error *(*start)(void *state);
	/* After each reading of the rings: every 20 ms or sooner. */
	void (*poll)(void *state);
	/* In another thread, while the recorder is held up: ring_spill() for its rings. */
	void (*spill)(void *state);
	/* When `poll` should come at the latest, if that may be sooner. */
	uint64_t (*due_ns)(void *state);
	/* A window met a traced process, or the process changed its name. May name its runtime. */
	const char *(*meet_process)(void *state, const struct identity *thread);
	/* Takes a RECORD_RUNTIME, which belongs to no window. */
	void (*take_runtime_record)(void *state, const struct record_header *header);
	/* May change a user stack before it is stored. */
	void (*amend_stack)(void *state, const struct observation *seen, struct unwound *stack);
	/* May change an event before it is stored. */
	void (*amend_event)(void *state, struct window *window, const struct observation *seen,
			    struct capture_event *event);
	/* The last chance to write to the recorder's current window. Frames are trimmed after it.
	 */
	void (*end_window)(void *state, struct window *window);
};

struct running_source {
	const struct record_source *kind;
	void *state;
};

struct sources {
	VEC(struct running_source) running;
};

/* Adds the early sources, or the others, to `sources`, which starts out zeroed. */
struct error *sources_create(struct sources *sources, struct recorder *recorder, bool early);
void sources_deinit(struct sources *sources);

/* Calls one of the functions that return nothing, on each source that has it. */
#define sources_call(sources, function, ...)                                            \
	do {                                                                            \
		vec_for_each(source_, &(sources)->running)                              \
			if (source_->kind->function)                                    \
				source_->kind->function(source_->state, ##__VA_ARGS__); \
	} while (0)

struct error *sources_start(const struct sources *sources);
/* The soonest that any is due, or `latest_ns`. */
uint64_t sources_due_ns(const struct sources *sources, uint64_t latest_ns);
/* The name of the process's runtime, or NULL. */
const char *sources_meet_process(const struct sources *sources, const struct identity *thread);
