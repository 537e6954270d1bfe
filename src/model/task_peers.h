/* A runtime's client makes a call in tasks of its own, so the caller's wait names no socket. */
#pragma once

#include "model/model.h"

/* Fills the model's `peers`, and adds the peer to the words of those waits. */
void task_peers_find(struct model *model);
