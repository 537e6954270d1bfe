/* What the mean request would take without a cause. docs/reference/prediction.md has the method. */
#pragma once

#include "diagnose/requests/causes.h"

/* The causes are the ledger's, and that is of `requests`: all that a scope has answered. */
void predict_causes(struct cause_context *context, const struct ledger *ledger,
		    struct id_list requests, cause_vec *causes);
