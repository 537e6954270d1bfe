/*
 * The captures that are kept of spikes, beside those of the flight recorder:
 * spike-20260314T031000.000Z-shop-8000.wallprof, and the same with .usual.wallprof.
 */
#pragma once

#include <limits.h>

#include "agent/common/options.h"
#include "agent/common/spike.h"
#include "capture/capture.h"

struct spike_names {
	char slow[NAME_MAX + 1], usual[NAME_MAX + 1];
};

/* They hold nothing that a shell or a terminal would act on. */
struct spike_names spike_names_of(const struct spike *spike);
/* These read the spike's two captures from the flight recorder's. */
struct error *spike_load_slow(const char *folder, const struct spike *spike, struct capture **out);
struct error *spike_load_usual(const char *folder, const struct spike *spike, struct capture **out);

struct spike_usage {
	uint64_t count, bytes;
};

/* Deletes what is beyond --keep-spikes or half of --max-disk, and returns what is left. */
struct spike_usage spikes_prune(const struct agent_options *options, uint64_t now_unix_ns);
