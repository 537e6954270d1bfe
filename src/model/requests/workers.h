/* What requests queue for: threads that serve one at a time, and connections to a peer. */
#pragma once

#include "model/requests.h"

/* Fills the model's `workers`, and gives a thread to the requests that are stuck on one. */
void workers_find(struct request_model *model);
/* Sets `after` in the calls that queued for a connection of a pool. */
void workers_find_pools(struct request_model *model);
