/* Each lock that was waited for or held, with who waited and who held it. */
#pragma once

#include "diagnose/findings.h"

enum {
	LOCK_STACKS = 3
};

struct lock_stack {
	uint32_t stack;   /* 0 ends the list */
	uint64_t wait_ns; /* of the lock's waits: those made there, or ended from there */
};

struct lock_row {
	const char *name;
	uint32_t process; /* of its heaviest waiter, or of its holds */
	uint64_t wait_ns, count, p99_ns, max_ns;
	uint32_t thread_count;
	struct lock_stack waiters[LOCK_STACKS], holders[LOCK_STACKS];
	const struct capture_hold *hold; /* or NULL */
	/* Its waits as findings, the first with what the holder did. NULL past the `explained`. */
	struct findings *findings;
	uint32_t number;
};

struct lock_table {
	VEC(struct lock_row) rows; /* by time waited, and then by time held */
};

/* Borrows the view. */
void lock_table_init(struct lock_table *table, const struct view *view, size_t explained);
void lock_table_deinit(struct lock_table *table);
