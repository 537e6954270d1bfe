/* Who accounts for a request that no thread works for: other workers, or the tasks of a loop. */
#pragma once

#include "diagnose/requests/ledger_walk.h"

/* Whether any of its service's workers might have been the one to take the request up. */
bool ledger_queues_for_all(const struct walk *walk, const struct request *request);
/* The debtor is a service. */
void ledger_pay_workers(struct walk *walk, struct debt debt);

/* Fills the walk's task_waits. */
void ledger_list_task_waits(struct walk *walk);

enum {
	MAX_PARKED_TASKS = 16
};

/* The likeliest waits of handlers in the thread's process at that instant. Returns how many. */
size_t ledger_parked_tasks(const struct walk *walk, uint32_t thread, uint64_t time_ns,
			   uint32_t waits[MAX_PARKED_TASKS]);
/* A wait of a task of the thread's process for that peer, or 0. */
uint32_t ledger_task_awaiting(const struct walk *walk, uint32_t thread, const char *peer);
/* Whether any task of the thread's process was seen in a wait that may be a handler's. */
bool ledger_shows_tasks(const struct walk *walk, uint32_t thread);
