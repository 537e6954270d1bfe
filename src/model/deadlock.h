/* Finds threads that wait for each other in a cycle when the recording ends. */
#pragma once

#include "model/model.h"

/* Fills the model's last_wait, and turns the waits of each cycle into KIND_DEADLOCK. */
void deadlocks_mark(struct model *model);
/* The wait of the thread that this wait of a cycle is held up by. */
uint32_t deadlock_next(const struct model *model, uint32_t wait);
/* The lowest event id of the wait's cycle. */
uint32_t deadlock_first(const struct model *model, uint32_t wait);
