/* Builds pprof's message from samples. Only pprof.c needs this. */
#pragma once

#include "render/export/pprof.h"

/* Returns the message, not compressed, for the caller to free. A NULL comm is left out. */
uint8_t *pprof_pack(const struct profile *profile, const struct profile_sample *samples,
		    size_t sample_count, const struct pprof_options *options, size_t *size);
