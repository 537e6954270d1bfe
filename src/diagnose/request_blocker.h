/* The request of the thread that another's wait was for: the query behind a row lock. */
#pragma once

#include "diagnose/findings.h"

enum {
	MAX_EARLIER_QUERIES = 4
};

struct blocker {
	uint32_t thread;
	uint32_t request; /* 0 if there is no blocker to name */
	bool idle;        /* that request was over by then, and no other had begun */
	/* The queries before it in its transaction, oldest first: one of them may hold the lock. */
	uint32_t earlier[MAX_EARLIER_QUERIES];
	size_t earlier_count;
};

/* For one wait, which is an event's id. */
struct blocker blocker_find(const struct view *view, uint32_t wait);

static inline const struct capture_request *request_row(const struct capture *capture, uint32_t id)
{
	return &capture->requests.items[id];
}

/* With its literals, if they were kept. Raw text. */
const char *request_text(const struct capture *capture, uint32_t id);
