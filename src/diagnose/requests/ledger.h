/* Fills a request ledger, which steps.h describes. */
#pragma once

#include "diagnose/requests/steps.h"

/*
 * Explains the requests together: the work grows with their number and that of the events within
 * them, and not with how many wait at once. CPU time and waits below the threshold are shared out
 * by their samples, so the from_ns and to_ns of those segments say little.
 */
void ledger_init(struct ledger *ledger, const struct view *view, const struct request_model *model,
		 struct id_list requests);
/*
 * The waterfall of one request: segments by start, each before those within it. The leaves follow
 * one another from the request's start to its end. A short wait that no sample caught is running.
 */
void ledger_init_waterfall(struct ledger *ledger, const struct view *view,
			   const struct request_model *model, uint32_t request);
void ledger_deinit(struct ledger *ledger);
