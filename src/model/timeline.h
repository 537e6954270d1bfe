/* Answers what a thread was doing at an instant, and who held a lock then. */
#pragma once

#include "base/buckets.h"
#include "model/model.h"

/* The events must have their kinds. Those of tasks are left out. */
struct timeline *timeline_create(const struct model *model);
void timeline_destroy(struct timeline *timeline);

/* A thread's events, by start. */
struct id_list timeline_events(const struct timeline *timeline, uint32_t thread);
/* How many of them start at or before the instant. */
size_t timeline_position(const struct timeline *timeline, uint32_t thread, uint64_t time_ns);
/* The event that covers the instant; 0 if the thread was running, or in a wait not sampled. */
uint32_t timeline_at(const struct timeline *timeline, uint32_t thread, uint64_t time_ns);
/* Whether the thread had a ledger at that instant. */
bool timeline_covers(const struct timeline *timeline, uint32_t thread, uint64_t time_ns);

/*
 * The first wait for the same lock as `wait` that a thread ended after the instant, or else
 * `wait`. Its waker held the lock at that instant, whoever ended `wait` itself later.
 */
uint32_t timeline_next_release(const struct timeline *timeline, uint32_t wait, uint64_t time_ns);
/* The resource that is the lock of this wait, or 0. */
uint32_t timeline_lock(const struct timeline *timeline, uint32_t wait);
/* The waits for that lock which a thread ended after the instant, by end. */
struct id_list timeline_releases(const struct timeline *timeline, uint32_t lock, uint64_t time_ns);
