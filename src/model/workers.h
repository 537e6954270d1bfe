/* The threads that serve a listening socket, where each takes one request at a time. */
#pragma once

#include "model/requests.h"

/* Fills the model's `workers`. */
void workers_find(struct request_model *model);
