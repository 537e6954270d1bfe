/* Prometheus's text format. */
#pragma once

#include "base/units.h"

struct family {
	const char *name, *type, *help;
};

static inline double seconds(uint64_t ns)
{
	return (double)ns / NS_PER_S;
}

void family_begin(FILE *out, const struct family *family);
/* `labels` gives what stands between the braces. */
_printf_(4, 5) void family_sample(FILE *out, const struct family *family, double value,
				  const char *labels, ...);
/* Writes name="value". The value must be valid UTF-8 on one line. */
void label_write(FILE *out, const char *name, const char *value);

enum {
	MAX_BOUNDS = 17
};

/* Ascending upper bounds, each of which belongs to its own bucket. A zero ends them. */
typedef uint64_t bucket_bounds[MAX_BOUNDS + 1];

/* Counts are not whole, as a sampled wait stands for weight / duration waits. */
struct distribution {
	double counts[MAX_BOUNDS + 1];
	double sum_ns;
};

void distribution_add(struct distribution *distribution, const bucket_bounds bounds,
		      uint64_t value_ns, double count);
/* Writes the buckets, sum and count, unless it is empty. `labels` is not empty. */
void distribution_write(FILE *out, const struct family *family, const char *labels,
			const struct distribution *distribution, const bucket_bounds bounds);
