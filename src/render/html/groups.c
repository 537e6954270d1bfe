#include "render/html/groups.h"

#include "base/units.h"
#include "diagnose/blame.h"
#include "profile/profile.h"

_Static_assert(sizeof(struct html_group) == sizeof(char *) + 40, "padding would split groups");

static uint16_t duration_digits(uint64_t duration_ns)
{
	uint16_t digits = 6;

	for (uint64_t least_ns = NS_PER_MS; least_ns <= NS_PER_S; least_ns *= 10)
		digits += duration_ns >= least_ns;
	return digits;
}

static void set_waker(struct html_group *group, const struct capture *capture,
		      const struct capture_event *event)
{
	group->waker_name = profile_waker_name(capture, event);
	group->waker_kernel_stack = event->waker_kernel_stack;
	/* An interrupt only borrows the thread that it finds running. */
	if (event->wake_source == WAKE_THREAD) {
		group->awaited = event->waker;
		group->waker_user_stack = event->waker_user_stack;
	}
}

/*
 * A lock's waker is often only the waiter ahead in the queue. This is who had the lock halfway
 * through the wait, or 0.
 */
static uint32_t lock_holder(const struct view *view, uint32_t id)
{
	const struct capture_event *event = &view->capture->events.items[id];

	if (view->model->events[id].kind != KIND_LOCK || event->wake_source != WAKE_THREAD ||
	    event_is_sample(event))
		return 0;
	return blame_at(view, id, event->start_ns + event->duration_ns / 2).thread;
}

static struct html_group describe(const struct view *view, const struct view *plain, uint32_t id)
{
	const struct capture_event *event = &view->capture->events.items[id];
	const struct event_class *class = &view->model->events[id];
	const struct judgement *judged = &view->events[id];
	struct html_group group = {
		.thread = event->thread,
		.user_stack = event->user_stack,
		.kernel_stack = event->kernel_stack,
		.awaited = event->holder,
		.flags = (judged->idle ? GROUP_IDLE : 0) |
			 (plain->events[id].idle ? GROUP_PLAIN_IDLE : 0) |
			 (judged->verdict == VERDICT_OUTSIDE ? GROUP_OUTSIDE : 0) |
			 (event->flags & EVENT_TASK ? GROUP_TASK : 0),
		.digits = event->state == STATE_RUNNING ? 0 : duration_digits(event->duration_ns),
		.state = event->state,
		.kind = class->kind,
		.plain_kind = plain->model->events[id].kind,
	};

	if (event->state == STATE_BLOCKED) {
		set_waker(&group, view->capture, event);
		group.awaited = lock_holder(view, id) ?: group.awaited;
	}
	return group;
}

static int largest_first(const void *left, const void *right)
{
	return COMPARE(*(const uint64_t *)right, *(const uint64_t *)left);
}

static struct html_group trimmed(struct html_group group)
{
	group.flags |= GROUP_TRIMMED;
	group.user_stack = group.kernel_stack = group.resource = group.awaited = 0;
	group.waker_user_stack = group.waker_kernel_stack = 0;
	return group;
}

static void trim_lightest(struct html_groups *groups, const struct view *view)
{
	size_t count = intern_count(&groups->keys), event_count = view->capture->events.count;
	_cleanup_free_ uint64_t *weights_ns = xcalloc(count + 1, sizeof(uint64_t));
	_cleanup_free_ uint64_t *sorted_ns = xcalloc(count, sizeof(uint64_t));
	_cleanup_free_ uint32_t *renumbered = xcalloc(count + 1, sizeof(uint32_t));
	struct intern kept = {};

	for (uint32_t id = 1; id < event_count; id++)
		weights_ns[groups->of_event[id]] += view_weight_ns(view, id);
	memcpy(sorted_ns, weights_ns + 1, count * sizeof(uint64_t));
	qsort(sorted_ns, count, sizeof(uint64_t), largest_first);

	/* Sampled waits often weigh the same: of those at the cut, keep as many as fit. */
	uint64_t cut_ns = sorted_ns[HTML_MAX_GROUPS - 1];
	size_t ties = 0;

	while (ties < HTML_MAX_GROUPS && sorted_ns[HTML_MAX_GROUPS - 1 - ties] == cut_ns)
		ties++;
	for (uint32_t number = 1; number <= count; number++) {
		struct html_group group = *html_group(groups, number);

		if (weights_ns[number] == cut_ns && ties)
			ties--;
		else if (weights_ns[number] <= cut_ns)
			group = trimmed(group);
		renumbered[number] = intern_bytes(&kept, &group, sizeof(group));
	}
	for (uint32_t id = 1; id < event_count; id++)
		groups->of_event[id] = renumbered[groups->of_event[id]];
	intern_deinit(&groups->keys);
	groups->keys = kept;
}

void html_groups_init(struct html_groups *groups, const struct view *view, const struct view *plain,
		      const struct findings *findings)
{
	size_t event_count = view->capture->events.count;

	*groups = (struct html_groups){ .of_event = xcalloc(event_count, sizeof(uint32_t)) };
	for (uint32_t id = 1; id < event_count; id++) {
		if (view->events[id].verdict == VERDICT_FILTERED || !view_weight_ns(view, id))
			continue;

		struct html_group group = describe(view, plain, id);

		group.resource = intern_text(&groups->resources, model_resource(view->model, id));
		if (findings->of_event[id] <= findings->ranked.count)
			group.finding = findings->of_event[id];
		groups->of_event[id] = intern_bytes(&groups->keys, &group, sizeof(group));
	}
	if (intern_count(&groups->keys) > HTML_MAX_GROUPS)
		trim_lightest(groups, view);
}

void html_groups_deinit(struct html_groups *groups)
{
	intern_deinit(&groups->keys);
	intern_deinit(&groups->resources);
	free(groups->of_event);
}
