#include "diagnose/requests.h"

#include <sys/param.h>

enum {
	MEDIAN_FROM_PERMILLE = 400,
	MEDIAN_TO_PERMILLE = 600,
	TAIL_PERMILLE = 990,
};

static bool *members_of(const struct capture *capture, struct id_list ids)
{
	bool *members = xcalloc(capture->requests.count + 1, sizeof(*members));

	for (size_t i = 0; i < ids.count; i++)
		members[ids.ids[i]] = true;
	return members;
}

static void sum_states(const struct view *view, const bool *members, struct request_group *group)
{
	const struct capture *capture = view->capture;
	uint64_t sampled_ns[STATE_COUNT] = {};

	for (size_t i = 0; i < group->ids.count; i++) {
		const struct capture_request *request = request_row(capture, group->ids.ids[i]);

		group->total_ns += request->duration_ns;
		group->estimated |= (request->flags & EVENT_TASK) != 0;
		for (int state = 0; state < STATE_COUNT; state++)
			group->state_ns[state] +=
				MIN(request->state_ns[state], request->duration_ns);
	}
	if (!group->estimated)
		return;
	vec_for_each(event, &capture->events)
		if (members[event->request] &&
		    (request_row(capture, event->request)->flags & EVENT_TASK))
			sampled_ns[event->state] += event->weight_ns;
	for (int state = STATE_BLOCKED; state > STATE_RUNNING; state--) {
		uint64_t moved_ns = MIN(sampled_ns[state], group->state_ns[STATE_RUNNING]);

		group->state_ns[state] += moved_ns;
		group->state_ns[STATE_RUNNING] -= moved_ns;
	}
}

void request_split(const struct view *view, uint32_t id, uint64_t state_ns[STATE_COUNT])
{
	struct request_group group = { .ids = { &id, 1 } };
	_cleanup_free_ bool *members = members_of(view->capture, group.ids);

	sum_states(view, members, &group);
	memcpy(state_ns, group.state_ns, sizeof(group.state_ns));
}

static bool is_in_group(const struct view *view, uint32_t event, const void *members)
{
	return ((const bool *)members)[view->capture->events.items[event].request];
}

/* A few samples of 10 ms can weigh more than the state took, which is known exactly. */
static uint64_t for_each_request(const struct request_group *group, enum thread_state state,
				 uint64_t total_ns)
{
	return MIN(total_ns, group->state_ns[state]) / (group->ids.count ?: 1);
}

static enum thread_state state_of(const struct view *view, const struct finding *finding)
{
	return view->capture->events.items[finding->event].state;
}

static void group_init(struct request_group *group, const struct view *view, struct id_list ids)
{
	const struct capture_event *events = view->capture->events.items;
	_cleanup_free_ bool *members = members_of(view->capture, ids);

	group->ids = ids;
	sum_states(view, members, group);
	group->findings = findings_create(view, is_in_group, members);

	size_t count = group->findings->ranked.count;
	_cleanup_free_ uint32_t *longest = xcalloc(count + 1, sizeof(*longest));

	group->parts = xcalloc(count + 1, sizeof(*group->parts));
	for (uint32_t id = 1; id < view->capture->events.count; id++) {
		uint32_t *best = &longest[group->findings->of_event[id]];

		if (events[id].duration_ns >= events[*best].duration_ns)
			*best = id;
	}
	for (size_t i = 0; i < count; i++) {
		struct finding *finding = &group->findings->ranked.items[i];

		group->parts[i].each_ns =
			for_each_request(group, state_of(view, finding), finding->total_ns);
		group->parts[i].blocker = blocker_find(view, longest[i + 1]);
		/* In a stripped InnoDB, a wait for a row looks like any wait on a condition. */
		if (finding->kind == KIND_CONDITION &&
		    (group->parts[i].blocker.idle || group->parts[i].blocker.earlier_count))
			finding->advice = "end the other connection's transaction sooner";
	}
}

static void group_deinit(struct request_group *group)
{
	findings_destroyp(&group->findings);
	free(group->parts);
}

/* Equal for the events that are the same activity, whichever findings they fell into. */
static uint64_t activity_of(const struct view *view, uint32_t id)
{
	enum wait_kind kind = view->model->events[id].kind;
	bool anywhere = kind == KIND_RUNQUEUE || kind == KIND_THROTTLED;
	const char *function =
		model_function(view->model, view->capture->events.items[id].user_stack);

	return hash_number(anywhere ? 0 : (uintptr_t)function) + kind;
}

static void compare_with(struct request_group *group, const struct request_group *other,
			 const struct view *view)
{
	_cleanup_(map_deinit) struct map finding_of = {};
	size_t event_count = view->capture->events.count;

	for (uint32_t id = 1; id < event_count; id++) {
		uint32_t number = group->findings->of_event[id];
		struct map_entry *entry =
			number ? map_insert(&finding_of, activity_of(view, id)) : NULL;

		if (entry && (!entry->value || number < entry->value))
			entry->value = number;
	}
	for (uint32_t id = 1; id < event_count; id++) {
		uint32_t number = other->findings->of_event[id]
					  ? map_value(&finding_of, activity_of(view, id))
					  : 0;

		if (number)
			group->parts[number - 1].other_ns += view_weight_ns(view, id);
	}
	for (size_t i = 0; i < group->findings->ranked.count; i++)
		group->parts[i].other_ns =
			for_each_request(other, state_of(view, &group->findings->ranked.items[i]),
					 group->parts[i].other_ns);
}

struct ranked_part {
	struct finding finding;
	struct request_part part;
	int64_t score;
	size_t index;
};

static int compare_ranked(const void *left, const void *right)
{
	const struct ranked_part *a = left, *b = right;

	return COMPARE(b->score, a->score) ?: COMPARE(a->index, b->index);
}

/* A request's user loses a second alike, whatever it is spent on. Spoils findings->of_event. */
static void rank(struct request_group *group, bool by_excess)
{
	struct finding *findings = group->findings->ranked.items;
	_cleanup_vec_ VEC(struct ranked_part) order = {};

	for (size_t i = 0; i < group->findings->ranked.count; i++) {
		const struct request_part *part = &group->parts[i];

		vec_push(&order,
			 { findings[i], *part,
			   (int64_t)(part->each_ns - (by_excess ? part->other_ns : 0)), i });
	}
	vec_sort(&order, compare_ranked);
	for (size_t i = 0; i < order.count; i++) {
		findings[i] = order.items[i].finding;
		findings[i].cause_of = 0;
		group->parts[i] = order.items[i].part;
	}
}

static void explain_median_and_tail(struct requests *requests, const struct view *view)
{
	struct id_list all = request_times_all(&requests->times);
	uint64_t p99_ns = request_percentile(view->capture, all, TAIL_PERMILLE);
	size_t from = all.count * MEDIAN_FROM_PERMILLE / 1000;
	size_t to = MIN(MAX(all.count * MEDIAN_TO_PERMILLE / 1000, all.count / 2 + 1), all.count);
	size_t tail = all.count;

	while (tail && request_row(view->capture, all.ids[tail - 1])->duration_ns >= p99_ns)
		tail--;
	group_init(&requests->median, view,
		   (struct id_list){ from ? all.ids + from : all.ids, to - from });
	group_init(&requests->tail, view,
		   (struct id_list){ tail ? all.ids + tail : all.ids, all.count - tail });
	compare_with(&requests->tail, &requests->median, view);
	compare_with(&requests->median, &requests->tail, view);
	/* Among a few requests, the slowest is of the median too. */
	rank(&requests->tail, tail >= to);
	rank(&requests->median, false);
}

static void explain_slowest(struct requests *requests, const struct view *view, size_t count)
{
	const struct request_times *times = &requests->times;
	size_t whole = times->whole.count, clipped = times->clipped.count;

	while (requests->slowest.count < count && (whole || clipped)) {
		bool takes_whole =
			!clipped ||
			(whole &&
			 request_row(view->capture, times->whole.items[whole - 1])->duration_ns >=
				 request_row(view->capture, times->clipped.items[clipped - 1])
					 ->duration_ns);
		uint32_t *id = takes_whole ? &times->whole.items[--whole]
					   : &times->clipped.items[--clipped];
		struct request_group *group = vec_add(&requests->slowest);

		group_init(group, view, (struct id_list){ id, 1 });
		rank(group, false);
	}
}

static int most_time_first(const void *left, const void *right)
{
	const struct request_label *a = left, *b = right;

	return COMPARE(b->total_ns, a->total_ns) ?: strcmp(a->text, b->text);
}

static void sum_labels(struct requests *requests, const struct capture *capture)
{
	struct id_list all = request_times_all(&requests->times);
	_cleanup_free_ uint32_t *label_of = xcalloc(all.count + 1, sizeof(*label_of));
	_cleanup_(buckets_deinit) struct buckets places = {};

	for (size_t i = 0; i < all.count; i++)
		label_of[i] = request_row(capture, all.ids[i])->label;
	buckets_fill(&places, capture->labels.count, label_of, all.count);
	for (uint32_t label = 1; label < capture->labels.count; label++) {
		struct id_list sorted = buckets_get(&places, label);
		uint64_t total_ns = 0;

		for (size_t i = 0; i < sorted.count; i++) {
			sorted.ids[i] = all.ids[sorted.ids[i]];
			total_ns += request_row(capture, sorted.ids[i])->duration_ns;
		}
		if (sorted.count)
			vec_push(&requests->labels,
				 { .text = capture->labels.items[label].text,
				   .count = sorted.count,
				   .total_ns = total_ns,
				   .p50_ns = request_percentile(capture, sorted, 500),
				   .p99_ns = request_percentile(capture, sorted, 990),
				   .max_ns = request_percentile(capture, sorted, 1000) });
	}
	vec_sort(&requests->labels, most_time_first);
}

bool requests_were_timed(const struct capture *capture)
{
	return capture->requests.count > 1 || (capture->info.request && *capture->info.request);
}

void requests_init(struct requests *requests, const struct view *view, size_t slowest_count)
{
	*requests = (struct requests){};
	request_times_init(&requests->times, view);
	explain_median_and_tail(requests, view);
	explain_slowest(requests, view, slowest_count);
	sum_labels(requests, view->capture);
}

void requests_deinit(struct requests *requests)
{
	group_deinit(&requests->median);
	group_deinit(&requests->tail);
	vec_for_each(group, &requests->slowest)
		group_deinit(group);
	vec_deinit(&requests->slowest);
	vec_deinit(&requests->labels);
	request_times_deinit(&requests->times);
}
