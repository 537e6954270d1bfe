/* One stretch of a recording, and the capture that it becomes. */
#pragma once

#include "bpf/events.h"
#include "capture/writer.h"
#include "container/lookup.h"
#include "record/source.h"

/* The end of a window that has none yet. */
#define WINDOW_OPEN UINT64_MAX

struct amount {
	uint64_t count, ns;
};

struct window_frame {
	const struct frame *frame;
	uint32_t id;
};

/* Most events repeat a stack, and one lookup then does for two at each frame. */
#define RECENT_STACKS 2048

struct recent_stack {
	uint64_t hash; /* of its frames' addresses */
	uint32_t id;
};

struct window {
	struct capture_writer *writer;
	struct unwinder *unwinder;
	const struct sources *sources;
	struct containers *containers;
	uint64_t start_ns, end_ns; /* CLOCK_MONOTONIC */
	struct capture_info info;
	uint32_t stack_size;    /* the most that is copied */
	bool no_outside_stacks; /* keep no user stack of a waker outside the target */
	bool has_services;
	bool command_lines; /* the target is a command that we started */

	struct map threads;   /* identity.key -> struct window_thread */
	struct map processes; /* identity.process_key -> struct window_process */
	size_t live_targets, all_targets;

	struct map frame_ids;            /* struct frame's address -> id */
	VEC(struct window_frame) frames; /* in the order of first use */
	uint32_t last_frame_id;
	struct recent_stack recent_stacks[RECENT_STACKS];
	uint32_t call_ids[CALL_NUMBER_LIMIT];
	struct map peer_names;   /* pid -> its comm */
	struct map lock_holders; /* a locked file's inode -> the id of the last thread seen to hold
				    it */
	uint64_t locks_read_ns;
	struct arena text;

	uint64_t event_count;
	uint64_t base_threshold_ns;
	uint64_t threshold_ns;                /* the last one written for every process */
	struct amount cut[STACK_NO_RULE + 1]; /* events, by how their user stack ended */
	struct amount unread;                 /* events whose user stack could not be copied */
};

/* Borrows the writer. The caller frees the threads before window_destroy(). */
struct window *window_create(struct capture_writer *writer, struct unwinder *unwinder,
			     uint64_t start_ns);
void window_destroy(struct window *window);

static inline bool window_holds(const struct window *window, uint64_t time_ns)
{
	return window && time_ns >= window->start_ns && time_ns < window->end_ns;
}

/* The id of a stack in the window's capture. */
uint32_t window_stack(struct window *window, const struct unwound *stack);
uint32_t window_call(struct window *window, int syscall_number);
void window_add_event(struct window *window, const struct capture_event *event);
/* From the window's start, and within the window. */
uint64_t window_offset_ns(const struct window *window, uint64_t time_ns);
void window_add_loss(struct window *window, uint64_t time_ns, struct amount lost, const char *cause,
		     const char *cure);
/* An equal note is written once. */
_printf_(2, 3) void window_add_note(struct window *window, const char *format, ...);

/* Lets go of the unwinder's frames, before it trims them. Those seen so far get no lines. */
void window_forget_frames(struct window *window);
/* Looks up file and line for each frame of the capture. It is slow, so it comes last. */
void window_add_source_lines(struct window *window);
