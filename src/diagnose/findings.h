/* Groups, ranks and explains the events of a view. */
#pragma once

#include "diagnose/finding.h"

typedef bool event_filter(const struct view *view, uint32_t event, const void *context);

/* Borrows the view. Explains the events that it shows and `keep` accepts. Chains may use any. */
struct findings *findings_create(const struct view *view, event_filter *keep, const void *context);
void findings_destroy(struct findings *findings);
DEFINE_CLEANUP(struct findings *, findings_destroy)

/* Whether none is major or critical. */
bool findings_are_healthy(const struct findings *findings);
/* "idle", "minor", "major" or "critical". */
const char *severity_name(enum severity severity);
/* Waits that sum to less than this make no major finding. */
uint64_t least_major_wait_ns(const struct view *view);
