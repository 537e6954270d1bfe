/* The page's tables `groups` and `spans`, from which it draws every picture under any filter. */
#include <sys/param.h>

#include "base/units.h"
#include "render/html/parts.h"
#include "render/html/requests.h"

enum {
	/* Past this many spans more than groups, short events of a group merge with their
	 * neighbours. */
	MAX_EXTRA_SPANS = 200000,
};

static const char *marker_of(const struct html_group *group)
{
	if (group->flags & GROUP_TRIMMED)
		return "[small stacks]";
	if (group->state == STATE_RUNNABLE)
		return "[runnable]";
	if (group->state == STATE_THROTTLED)
		return "[throttled]";
	return group->user_stack || group->kernel_stack ? NULL : "[unknown]";
}

static void add_group(struct html_table *table, struct html_stacks *stacks,
		      const struct html_group *group, const char *resource)
{
	const char *comm = stacks->capture->threads.items[group->thread].comm;
	const char *name = *comm ? comm : "[unnamed]";
	_cleanup_free_ char *woke = group->waker_name ? xasprintf("[woke %s]", name) : NULL;
	const uint32_t own[] = { group->user_stack, group->kernel_stack, group->waker_user_stack,
				 group->waker_kernel_stack };
	uint32_t rows[ARRAY_SIZE(own)];

	for (size_t i = 0; i < ARRAY_SIZE(own); i++)
		rows[i] = html_stack(stacks, own[i]);
	html_row(table, group->thread, group->awaited, group->finding, group->flags, group->digits,
		 group->state, group->kind, group->plain_kind, html_text(stacks->data, resource),
		 html_marker(stacks, name), rows[0], rows[1], html_marker(stacks, marker_of(group)),
		 html_marker(stacks, group->waker_name), rows[2], rows[3],
		 html_marker(stacks, woke));
}

void html_add_groups(struct html_data *data, const struct view *view,
		     const struct html_groups *groups)
{
	struct html_table *table =
		html_table(data, "groups",
			   "thread awaited finding flags digits state kind plainKind resource "
			   "root user kernel marker wakerRoot wakerUser wakerKernel wakerMarker");
	_cleanup_(html_stacks_deinit) struct html_stacks stacks = {};

	html_stacks_init(&stacks, view->capture, data);
	for (uint32_t number = 1; number <= intern_count(&groups->keys); number++) {
		const struct html_group *group = html_group(groups, number);

		add_group(table, &stacks, group,
			  group->resource ? intern_get(&groups->resources, group->resource) : "");
	}
	html_add_request_groups(table, &stacks, view);
}

struct span {
	uint64_t start_ns, end_ns, weight_ns;
	uint32_t group, events;
};

typedef VEC(struct span) spans;

DEFINE_ORDER_THEN(by_group_and_time, struct span, group, start_ns)

static uint64_t within_view(const struct view *view, uint64_t ns)
{
	return MIN(MAX(ns, view->since_ns), view->until_ns);
}

static spans spans_of_events(const struct view *view, const struct html_groups *groups)
{
	spans all = {};

	for (uint32_t id = 1; id < view->capture->events.count; id++) {
		const struct capture_event *event = &view->capture->events.items[id];
		uint64_t start_ns = within_view(view, event->start_ns);
		uint64_t end_ns = within_view(view, event_end_ns(event));

		if (groups->of_event[id])
			vec_push(&all, { start_ns, MAX(start_ns, end_ns), view_weight_ns(view, id),
					 groups->of_event[id] - 1, 1 });
	}
	vec_sort(&all, by_group_and_time);
	return all;
}

/* Merges the spans of a group that fit in `step_ns` together. */
static void merge_spans(spans *all, uint64_t step_ns)
{
	size_t count = 0;

	vec_for_each(span, all) {
		struct span *last = count ? &all->items[count - 1] : NULL;

		if (last && last->group == span->group &&
		    span->end_ns - last->start_ns <= step_ns) {
			last->end_ns = MAX(span->end_ns, last->end_ns);
			last->weight_ns += span->weight_ns;
			last->events += span->events;
		} else {
			all->items[count++] = *span;
		}
	}
	all->count = count;
}

void html_add_spans(struct html_data *data, const struct view *view,
		    const struct html_groups *groups)
{
	struct html_table *table = html_table(data, "spans", "newGroup gapUs lengthUs ns events");
	_cleanup_vec_ spans all = spans_of_events(view, groups);
	uint64_t step_ns = 0, last_us = 0;
	uint32_t last_group = 0;

	while (all.count > intern_count(&groups->keys) + MAX_EXTRA_SPANS) {
		step_ns = step_ns ? 2 * step_ns + 1 : NS_PER_MS;
		merge_spans(&all, step_ns);
	}
	json_object_set_new(data->head, "step_ns", json_real((double)step_ns));

	vec_for_each(span, &all) {
		uint64_t start_us = span->start_ns / NS_PER_US;
		bool new_group = span->group != last_group;

		html_row(table, new_group, start_us - (new_group ? 0 : last_us),
			 span->end_ns / NS_PER_US - start_us, span->weight_ns, span->events);
		last_group = span->group;
		last_us = start_us;
	}
}
