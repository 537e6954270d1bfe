/* A capture in memory. Every report is a pure function of this. */
#pragma once

#include "base/error.h"
#include "base/intern.h"
#include "capture/rows.h"

/* No stack of a capture is deeper. */
enum {
	CAPTURE_MAX_DEPTH = 2048
};

struct time_span {
	uint64_t from_ns, to_ns;
};

/*
 * Each table is a VEC indexed by id, so item 0 is a blank row (zeros and empty text) that stands
 * for "none": loop from 1. The reader has checked that every id and enum is in range, that each
 * event and request has a thread, each thread a process and each stack a frame, and that neither
 * the weights nor the ledgers overflow 63 bits when summed.
 */
struct capture {
#define TABLE_MEMBER(constant, name, type) VEC(type) name;
	CAPTURE_TABLES(TABLE_MEMBER)
#undef TABLE_MEMBER
	uint32_t format;          /* the version of the file that it was read from */
	struct capture_info info; /* a copy of the one row of `infos` */
	/*
	 * The ids of the requests, by flow and then by start. One that lies within another, as in
	 * recursion, is left out.
	 */
	VEC(uint32_t) request_order;
	/* Of a sample: the times that have all their rows, in order. They hold one slice in so
	 * many. */
	VEC(struct time_span) detail;
	uint64_t detail_ns, slice_stride; /* 0 if no row was left out */
	struct intern text;               /* owns all text; equal text has one address */
};

/* Reads a whole capture file. Needs no rights but to read it, and trusts nothing in it. */
struct error *capture_load(const char *path, struct capture **out);

struct capture_budget {
	uint64_t bytes; /* about what a report of it may take; 0 for the default */
	uint64_t since_ns,
		until_ns;  /* the range of time that matters; an until_ns of 0 is the end */
	bool has_no_range; /* the command takes none, so the note must not advise one */
};

/* Whether a report of all of it would take more than the budget. */
bool capture_exceeds(const struct capture *capture, const struct capture_budget *budget);

/*
 * As capture_load(), but of a capture that is too long it keeps a sample, and adds a note that says
 * so. The weights of the events of each thread and stack keep their exact sum, and so do the counts
 * of requests, with their `left_out`. The result is for reports: not to be merged or written.
 */
struct error *capture_load_within(const char *path, const struct capture_budget *budget,
				  struct capture **out);
/* Whether no row of that time was left out. */
bool capture_has_detail(const struct capture *capture, uint64_t from_ns, uint64_t to_ns);
/* Returns the row's id. */
uint32_t capture_append(struct capture *capture, enum capture_table table,
			const union capture_row *row);
void capture_destroy(struct capture *capture);
DEFINE_CLEANUP(struct capture *, capture_destroy)

/* Whether the file says that it is a capture, of any version and in any state. */
bool capture_is_at(const char *path);

struct capture_extent {
	uint64_t window_ns;
	bool has_events;
};

/* How much a capture file holds, without reading its rows. */
struct error *capture_measure(const char *path, struct capture_extent *out);

/* Writes the frame ids of `stack`, root first, and returns how many. */
size_t capture_stack_frames(const struct capture *capture, uint32_t stack,
			    uint32_t frames[CAPTURE_MAX_DEPTH]);

/* Fills request_order, and each event's `request`. The reader has done so. */
void capture_join_requests(struct capture *capture);
/* Equal for the requests and events of one task, or of one thread if `task` is 0. */
uint64_t capture_flow(const struct capture *capture, uint32_t thread, uint64_t task);
/* 1 + the place in request_order of the flow's last request to start by then, or 0. */
size_t capture_request_place(const struct capture *capture, uint64_t flow, uint64_t time_ns);

static inline const struct capture_process *capture_thread_process(const struct capture *capture,
								   uint32_t thread)
{
	return &capture->processes.items[capture->threads.items[thread].process];
}

/* Of any process, at any time. */
uint64_t capture_highest_threshold_ns(const struct capture *capture);
