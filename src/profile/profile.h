/* The view's time summed by stack: what flame graphs and profile exports are made from. */
#pragma once

#include "diagnose/view.h"
#include "profile/samples.h"

/* "Wall-clock time", ... */
const char *profile_title(const struct capture *capture, enum profile_kind kind);

#define PROFILE_IDLE_MARKER "[idle]"

/*
 * Time that the view holds as VERDICT_IDLE is one "[idle]" sample for each comm. Time in a CPU
 * queue ends in "[runnable]" or "[throttled]", and time without any stack in "[unknown]". In a
 * PROFILE_WAKEUP, the comm and stacks are the waker's, and the marker is "[woke COMM]".
 */
struct profile *profile_create(const struct view *view, enum profile_kind kind);
/* The same in no order. `of_event`, unless NULL, gets 1 + the index of each event's sample. */
struct profile *profile_create_unsorted(const struct view *view, enum profile_kind kind,
					uint32_t *of_event);
void profile_destroy(struct profile *profile);
DEFINE_CLEANUP(struct profile *, profile_destroy)

/* Whether the event is time of this kind. */
bool profile_kind_covers(enum profile_kind kind, const struct capture_event *event);
/* Whether it is that, and no filter hides it. */
bool profile_takes(const struct view *view, enum profile_kind kind, uint32_t event);
/* Who ended a wait: a comm, or "[timer]", "[interrupt]", "[not woken]", ... */
const char *profile_waker_name(const struct capture *capture, const struct capture_event *event);

/* What the recording lost, in one sentence for the caller to free, or NULL. */
char *profile_loss_note(const struct capture *capture);

/* The user frames and then the kernel frames of the deepest sample. */
enum {
	PROFILE_MAX_DEPTH = 2 * CAPTURE_MAX_DEPTH
};

/* Writes the frame ids of both stacks, root first, and returns how many. */
size_t profile_frames(const struct capture *capture, uint32_t user_stack, uint32_t kernel_stack,
		      uint32_t frames[PROFILE_MAX_DEPTH]);
