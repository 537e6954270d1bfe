/* Gives each address of an interval its port in the table, and adds its requests. */
#pragma once

#include "agent/metrics/series.h"

typedef VEC(struct spike) spike_vec;

/* `rows` is what series_assign() gave for this interval. Appends the worst few spikes. */
void ports_add(struct series_table *table, struct series *const *rows,
	       const struct interval *interval, spike_vec *spikes);
