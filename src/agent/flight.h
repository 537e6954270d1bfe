/* The flight recorder: the latest intervals as captures in a folder, within an age and a size. */
#pragma once

#include "agent/common/spike.h"
#include "agent/interval/chunk.h"
#include "agent/metrics/self_metrics.h"

struct flight;

/* Makes the folder if need be, and keeps other agents out of it. Borrows its arguments. */
struct error *flight_create(const struct agent_options *options, struct self_metrics *self_metrics,
			    struct flight **out);
/* If the error is a full disk, deletes the oldest capture, and returns whether it did. */
bool flight_free_space(struct flight *flight, const struct error *error);
/* Never waits for the disk. */
void flight_add(struct flight *flight, struct chunk *interval);
/* Likewise. Its intervals have been added. */
void flight_add_spike(struct flight *flight, const struct spike *spike);
/* Writes what is queued first. */
void flight_destroy(struct flight *flight);
DEFINE_CLEANUP(struct flight *, flight_destroy)
