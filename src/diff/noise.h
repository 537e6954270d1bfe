/* How far a figure may differ between two runs of one program, judged from the runs themselves. */
#pragma once

#include "diagnose/view.h"

enum side {
	BEFORE,
	AFTER,
	SIDE_COUNT,
};

enum change {
	CHANGE_SAME, /* within the noise */
	CHANGE_GREW,
	CHANGE_SHRANK,
	CHANGE_NEW,
	CHANGE_GONE,
	CHANGE_UNMEASURED, /* by one side, or both */
	CHANGE_COUNT,
};

/* One figure on both sides. Thread time is scaled in BEFORE; the length of something is not. */
struct comparison {
	double ns[SIDE_COUNT];
	bool unmeasured[SIDE_COUNT];
	double spread_ns[SIDE_COUNT]; /* the standard error within each capture */
	double noise_ns;              /* a smaller difference means nothing */
	enum change change;
	bool unclear;   /* the same, but only because it varies so much within the captures */
	bool more_work; /* thread time that grew with the requests served */
	bool fails;     /* the gate */
};

/* A difference is noise below this share of the time compared. */
#define NOISE_SHARE 0.02

enum {
	SLICE_COUNT = 20,
};

/* The events behind a figure on one side, by equal slices of the window. Nothing is scaled. */
struct series {
	double ns[SLICE_COUNT];
	/* Of the blocked waits that were seen whole, by where they began. */
	double wait_ns[SLICE_COUNT], wait_ns_by_length[SLICE_COUNT];
	double sampling_variance;
	double drift_ns; /* what another run may add or take, though every slice agrees */
	double runnable_ns;
};

/* What all the figures of one diff share. */
struct noise_model {
	double scale[SIDE_COUNT];
	double slice_ns[SIDE_COUNT];
	double lost_ns[SIDE_COUNT]; /* scaled */
	double floor_ns;
	double active_ns;    /* the thread time that is not idle, of the side with more */
	size_t figure_count; /* the more are compared, the further the oddest one strays */
	bool whole_runs;     /* the slices are a job's phases, and not repeats of each other */
};

size_t slice_at(const struct view *view, uint64_t time_ns);
double slices_sum(const double slices[SLICE_COUNT]);
/* The variance of the sum of the slices, allowing for neighbours that are alike. */
double slices_variance(const double slices[SLICE_COUNT]);
/* The share of the time in a state that may come or go from one run to the next. */
double state_drift(enum thread_state state);
/* How many standard errors make a change, where they were estimated from so many slices. */
double noise_errors(const struct noise_model *model, size_t slice_count);

static inline bool is_whole_wait(const struct capture_event *event)
{
	return event->state == STATE_BLOCKED &&
	       !(event->flags & (EVENT_CLIPPED_START | EVENT_CLIPPED_END | EVENT_TASK));
}

void series_add_event(struct series *series, const struct view *view, uint32_t id);
void series_add(struct series *sum, const struct series *part);

/* Gives the verdict on a figure that has its `ns`, `unmeasured` and `noise_ns`. */
void comparison_decide(struct comparison *figure);
/* After that verdict. `steady_ns` is the noise that it would have if it did not vary. */
void comparison_doubt(struct comparison *figure, double steady_ns);
/* Gives the spread, the noise and the verdict to thread time that has its `ns` and `unmeasured`. */
void compare_time(const struct noise_model *model, const struct series series[SIDE_COUNT],
		  struct comparison *time);
/* Compares the length of the wait in which the time is typically spent. */
struct comparison compare_wait_length(const struct noise_model *model,
				      const struct series series[SIDE_COUNT]);

static inline double comparison_delta_ns(const struct comparison *figure)
{
	return figure->ns[AFTER] - figure->ns[BEFORE];
}

static inline bool comparison_changed(const struct comparison *figure)
{
	return figure->change != CHANGE_SAME && figure->change != CHANGE_UNMEASURED;
}
