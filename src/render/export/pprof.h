/* A profile in pprof's format, as `go tool pprof`, Pyroscope and Parca all accept it. */
#pragma once

#include "render/export/pprof_message.h"

/* Nanoseconds over the whole window, named after the profile's kind, with no limits. */
struct pprof_options pprof_default_options(const struct profile *profile);

/* Writes the gzipped message. The caller checks `out` for failed writes. */
struct error *pprof_write(const struct profile *profile, const struct pprof_options *options,
			  FILE *out);
