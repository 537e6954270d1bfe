/* Waits that a time-out only interrupted: the thread looked around, and waited again. */
#pragma once

#include "base/buckets.h"
#include "model/model.h"

/* The index in its timeline of the thread's last wait to start by then, or its number of events. */
size_t last_wait_before(const struct model *model, uint32_t thread, uint64_t time_ns);
/* Also if a thread's wait ended unseen: some kernels skip the hook of a wake-up now and then. */
bool may_have_timed_out(const struct capture_event *wait);
/* The wait that timed out just before `own.ids[index]`, in the same place; or 0. */
uint32_t timed_out_before(const struct model *model, struct id_list own, size_t index);

/* Such a poll waited for the peer of the one that went on from it, or of the call then given up. */
void name_timed_out_polls(struct model *model);
