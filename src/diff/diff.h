/* Two captures compared for equal time: which findings grew, shrank, came or went. */
#pragma once

#include "diff/names.h"
#include "diff/noise.h"
#include "diff/services.h"
#include "profile/profile.h"

struct diff_options {
	enum profile_kind kind; /* PROFILE_WALL also compares the findings of tasks */
	bool unscaled;          /* compare whole runs, however long each took */
	bool scaled;            /* compare for equal time, even two whole runs of a command */
	bool has_noise_floor;
	uint64_t noise_floor_ns; /* the default is 2% of the time compared, and at least 50 ms */
	bool has_gate;
	double fail_above_percent;
};

/* The findings of both captures that are one and the same. */
struct diff_row {
	struct comparison time;
	struct comparison wait_length;
	const struct finding *heaviest[SIDE_COUNT]; /* NULL on a side that has none */
};

/* After the states of a thread. STATE_BLOCKED leaves this time out. */
enum {
	DIFF_STATE_IDLE = STATE_COUNT,
	DIFF_STATE_COUNT,
};

struct diff {
	const struct diff_options *options;
	struct diff_side sides[SIDE_COUNT];
	struct same_builds builds;
	struct noise_model noise; /* its scale applies to all thread time; 1 for AFTER */
	struct comparison states[DIFF_STATE_COUNT]; /* of the threads, whatever filters hide */
	struct diff_service requests; /* those of --request, or else all from outside the target */
	diff_services services;       /* the listening sockets that had traffic */
	double work_ratio;            /* how many times as many requests AFTER served, at least 1 */
	VEC(struct diff_row) rows;    /* those that changed first, by the size of the change */
	struct comparison total;      /* of the findings that both measured, and are not idle */
	size_t failures;              /* of the gate */
};

/* Borrows the views and the options. */
struct error *diff_create(const struct view *before, const struct view *after,
			  const struct diff_options *options, struct diff **out);
void diff_destroy(struct diff *diff);
DEFINE_CLEANUP(struct diff *, diff_destroy)

/* "same", "grew", "shrank", "new", "gone", "not measured". */
const char *change_name(enum change change);

/* Whether either side timed requests. */
bool diff_has_requests(const struct diff *diff);
/* Whether thread time grew only as far as more requests, or faster ones, account for. */
bool diff_is_more_work(const struct diff *diff, const struct comparison *time);

/* The capture to take the words for tasks from. */
static inline const struct capture *diff_capture_with_tasks(const struct diff *diff)
{
	return diff->sides[diff->sides[AFTER].coverage.has_tasks ? AFTER : BEFORE].view->capture;
}

/* Whether its time changed, or else the length of its waits. */
static inline bool diff_row_changed(const struct diff_row *row)
{
	return comparison_changed(&row->time) || comparison_changed(&row->wait_length);
}

/* Whether it is more than a finding that stayed the same. Such rows come first. */
static inline bool diff_row_is_notable(const struct diff_row *row)
{
	return diff_row_changed(row) || row->time.change == CHANGE_UNMEASURED || row->time.unclear;
}

/* The side whose finding describes the row: the one where it is larger. */
static inline enum side diff_row_side(const struct diff_row *row)
{
	return row->heaviest[AFTER] && comparison_delta_ns(&row->time) >= 0 ? AFTER : BEFORE;
}

static inline const struct finding *diff_row_finding(const struct diff_row *row)
{
	return row->heaviest[diff_row_side(row)];
}
