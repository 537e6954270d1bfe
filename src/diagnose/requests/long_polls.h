/* Requests that wait by design: a long poll, or a blocking read of a queue. */
#pragma once

#include "model/requests.h"

/* By request id; the caller frees it. It goes by what happened, and by no name. */
bool *long_polls_find(const struct request_model *model);
