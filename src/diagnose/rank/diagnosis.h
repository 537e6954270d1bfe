/* The ranked findings of a report: by the time that requests lose, where the target serves any. */
#pragma once

#include "diagnose/findings.h"
#include "diagnose/requests/services.h"

struct request_losses {
	struct traffic *traffic;
	struct service_report report;
	bool borrows_traffic;
};

/*
 * As findings_create(). With requests, their causes come first and in their own order, and a wait
 * that is none of those is at most minor. Unless `whole`, a cause needs an event that is kept.
 */
struct findings *diagnosis_create(const struct view *view, event_filter *keep, const void *context,
				  bool whole);
/* Makes a diagnosis of what findings_create() gave, by one service's requests. Borrows `traffic`.
 */
void diagnosis_rank_by_service(struct findings *findings, struct traffic *traffic,
			       uint32_t service);
void diagnosis_destroy(struct findings *findings);
DEFINE_CLEANUP(struct findings *, diagnosis_destroy)
