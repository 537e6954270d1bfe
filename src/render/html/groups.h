/* Events that the page has no way to tell apart, except by their time, form one group. */
#pragma once

#include "diagnose/findings.h"

enum {
	/* Past this many, the lightest groups lose their stacks and merge. Their time stays. */
	HTML_MAX_GROUPS = 200000,
};

/* src/render/web/viewer/model.js has the same numbers. */
enum html_group_flags {
	GROUP_IDLE = 1 << 0,
	GROUP_PLAIN_IDLE = 1 << 1, /* idle when judged without presets */
	GROUP_OUTSIDE = 1 << 2,
	GROUP_TASK = 1 << 3,
	GROUP_TRIMMED = 1 << 4,
	GROUP_REQUEST = 1 << 5, /* no events, but time that requests waited for */
};

/* Compared as bytes: it has no padding. */
struct html_group {
	const char *waker_name; /* NULL unless blocked */
	uint32_t resource;      /* a number in html_groups.resources, or 0 */
	uint32_t thread, user_stack, kernel_stack;
	uint32_t awaited; /* the thread that ended the wait, held the lock, or had the CPU */
	uint32_t waker_user_stack, waker_kernel_stack;
	uint32_t finding; /* its rank from 1, or 0 */
	uint16_t flags;
	uint16_t digits; /* of the duration in nanoseconds, from 6 to 10; 0 on a CPU */
	uint16_t state;
	uint8_t kind, plain_kind;
};

struct html_groups {
	struct intern keys; /* of struct html_group */
	struct intern resources;
	uint32_t *of_event; /* by event id: a number in `keys`, or 0 if the page does not hold it */
};

/* `plain` is the view without presets, and may be `view`. */
void html_groups_init(struct html_groups *groups, const struct view *view, const struct view *plain,
		      const struct findings *findings);
void html_groups_deinit(struct html_groups *groups);

static inline const struct html_group *html_group(const struct html_groups *groups, uint32_t number)
{
	return (const void *)intern_get(&groups->keys, number);
}
