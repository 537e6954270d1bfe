/* Times what a spec names in a running target. It prints nothing. */
#pragma once

#include "probe/calls.h"
#include "trace/target.h"

struct prober;

/* The spec and the target are borrowed. */
struct prober_options {
	const struct spec *spec;
	const struct target *target;
	uint32_t ring_size; /* a power of two; 0 for the default */
	bool with_ledgers;  /* of the recorder, whose task storage is `threads_map_fd` */
	int threads_map_fd;
	call_handler *handler;
	void *context;
};

/* Once it returns, the probes are set. */
struct error *prober_create(const struct prober_options *options, struct prober **out);
/* Takes the probes out. What they have sent can still be read. */
void prober_detach(struct prober *prober);
void prober_destroy(struct prober *prober);
DEFINE_CLEANUP(struct prober *, prober_destroy)

size_t prober_function_count(struct prober *prober);
const char *prober_function(struct prober *prober, size_t index);
/* Polls readable when the ring is filling up. Read on a timer too. */
int prober_fd(const struct prober *prober);
/* Hands over the calls that have ended, up to `until_ns`. Later hits make no calls. */
void prober_read(struct prober *prober, uint64_t until_ns);
/* For any thread: see ring_spill(). */
void prober_spill(struct prober *prober);
/* Whether a call that began on the thread may be open, as of the last read. */
bool prober_may_be_in_call(const struct prober *prober, uint64_t thread_key);
/* Call it often: once a process is gone, its stacks no longer show which calls were left. */
void prober_watch_open(struct prober *prober);
/* Hands over the calls that have not ended, as far as the target's stacks still show them. */
void prober_visit_open(struct prober *prober);

/* The count of hits that found the ring full, since the last call. */
uint64_t prober_take_lost(struct prober *prober);
/* The next thing that the user should know, or NULL. Free it. */
char *prober_take_note(struct prober *prober);
/* At the end: adds notes on what was not timed, and on what the probes cost. */
void prober_sum_up(struct prober *prober, uint64_t elapsed_ns);
