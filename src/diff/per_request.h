/* Time compared for one request, so that serving more of them changes nothing. */
#pragma once

#include "diff/side.h"

enum {
	/* With fewer, chance alone may put all of one side above all of the other. */
	MIN_REQUESTS = 8,
};

/* One side's answered requests of one scope. */
struct request_side {
	struct traffic *traffic; /* NULL if the side has no such scope; the rest is then empty */
	struct service_report report;
	request_ids slices[SLICE_COUNT]; /* by when they began */
	double counts[SLICE_COUNT];      /* of the requests that those stand for */
};

void request_side_init(struct request_side *side, struct traffic *traffic,
		       struct request_scope scope);
void request_side_deinit(struct request_side *side);

static inline struct id_list request_side_slice(const struct request_side *side, size_t slice)
{
	return (struct id_list){ side->slices[slice].items, side->slices[slice].count };
}

/* Some of the requests' time, by the slice in which they began. */
struct request_series {
	double ns[SLICE_COUNT];
	double wait_ns[SLICE_COUNT], wait_ns_by_length[SLICE_COUNT]; /* as in struct series */
	double drift_ns, runnable_ns;
};

void request_series_add(struct request_series *series, size_t slice, enum wait_kind kind,
			double ns);
/* Notes that `ns` of its time lay in this event, for the length of the typical wait. */
void request_series_add_wait(struct request_series *series, size_t slice,
			     const struct capture_event *event, double ns);
void request_series_merge(struct request_series *sum, const struct request_series *part);
/* For one request. */
double request_series_mean_ns(const struct request_series *series, const struct request_side *side);

/* `floor_ns` is the least that counts as a change in all the requests together. */
struct noise_model request_noise(const struct request_side sides[SIDE_COUNT], double floor_ns,
				 size_t figure_count);
/* Gives the spread, the noise and the verdict to a time that has its `ns` and `unmeasured`. */
void compare_per_request(const struct noise_model *noise,
			 const struct request_side sides[SIDE_COUNT],
			 const struct request_series series[SIDE_COUNT], struct comparison *time);
