/* Reads the timed tables of a long capture in two scans: one to count, and one to keep a sample. */
#pragma once

#include "capture/reader/scan.h"

/* Whether those tables would take more than the budget. */
bool sample_is_needed(const struct scanner *scanner, const struct capture_budget *budget);
/* The capture has its other tables already. */
struct error *sample_read(struct scanner *scanner, const struct capture_budget *budget,
			  struct capture *capture);
