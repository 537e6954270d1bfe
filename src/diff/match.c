/*
 * Findings are the same if they have a wait in common: one kind, resource and stack. A rebuild may
 * inline a caller and a restart may rename a file, so those left over are matched more loosely.
 */
#include "diff/match.h"

#include "model/user_stack.h"

enum rule {
	RULE_RESOURCE_AND_STACK,
	RULE_RESOURCE_AND_SITE, /* the program's own function that waits */
	RULE_STACK,
	RULE_NAMED_RESOURCE,
	RULE_COUNT,
};

/* A wait of one finding. Resources, stacks and sites are numbers that hold for both captures. */
struct wait {
	uint32_t finding, kind;
	uint32_t resource, stack, site;
	uint32_t resource_is_name;
};

struct stable_stack {
	uint32_t whole, leaf;
};

struct matcher {
	const struct same_builds *builds;
	struct intern names, tuples;
	struct intern waits; /* each a struct wait */
	uint32_t *leaders;   /* a forest over the findings' numbers */
	size_t count, first_after;
};

static uint32_t intern_owned(struct intern *intern, char *text)
{
	_cleanup_free_ char *owned = text;

	return intern_text(intern, owned);
}

static uint32_t pair_number(struct matcher *matcher, uint32_t first, uint32_t second)
{
	uint64_t pair = map_pair(first, second);

	return intern_bytes(&matcher->tuples, &pair, sizeof(pair));
}

/* By stack id. A run of one name counts once: "f" may call "f.part.0", or have it inlined. */
static struct stable_stack *stable_stacks(struct matcher *matcher, const struct capture *capture)
{
	_cleanup_free_ uint32_t *names = xcalloc(capture->frames.count, sizeof(*names));
	struct stable_stack *stable = xcalloc(capture->stacks.count, sizeof(*stable));
	const struct capture_frame *frames = capture->frames.items;

	for (uint32_t id = 1; id < capture->frames.count; id++)
		names[id] = intern_owned(&matcher->names,
					 stable_frame_name(matcher->builds, &frames[id]));
	for (uint32_t id = 1; id < capture->stacks.count; id++) {
		const struct capture_stack *stack = &capture->stacks.items[id];
		const struct stable_stack *parent = &stable[stack->parent];

		stable[id].leaf = names[stack->frame];

		stable[id].whole = stable[id].leaf == parent->leaf
					   ? parent->whole
					   : pair_number(matcher, parent->whole, stable[id].leaf);
	}
	return stable;
}

static struct wait wait_of(struct matcher *matcher, const struct view *view, uint32_t id,
			   const struct stable_stack *stacks)
{
	const struct capture_event *event = &view->capture->events.items[id];
	const struct event_class *class = &view->model->events[id];
	const struct judgement *judged = &view->events[id];
	uint32_t stack = event->user_stack ?: event->kernel_stack;
	const char *resource = model_resource(view->model, id);

	/* Where a thread was when it lost its CPU, and to whom, is chance. */
	if (class->kind == KIND_RUNQUEUE || class->kind == KIND_THROTTLED) {
		stack = 0;
		resource = "";
	}

	_cleanup_free_ char *stable = stable_resource(resource);

	return (struct wait){
		/* An idle wait is never the same as a harmful one, nor a task's as a thread's.
		 */
		.kind = 4 * class->kind + 2 * judged->idle + is_of_task(view, id),
		.resource = intern_text(&matcher->names, stable),
		.resource_is_name = *resource && strcmp(stable, resource) == 0,
		.stack = stacks[stack].whole,
		.site = stacks[view->model->user[stack].site ?: stack].leaf,
	};
}

static void collect_waits(struct matcher *matcher, const struct diff_side *side, uint32_t first)
{
	const struct capture *capture = side->view->capture;
	_cleanup_free_ struct stable_stack *stacks = stable_stacks(matcher, capture);
	_cleanup_(intern_deinit) struct intern seen = {};

	for (uint32_t id = 1; id < capture->events.count; id++) {
		const struct capture_event *event = &capture->events.items[id];
		uint32_t finding = side->findings->of_event[id];
		const uint32_t key[] = { finding, event->user_stack ?: event->kernel_stack,
					 side->view->model->events[id].resource };
		size_t known = intern_count(&seen);

		if (!finding || intern_bytes(&seen, key, sizeof(key)) <= known)
			continue;

		struct wait wait = wait_of(matcher, side->view, id, stacks);

		wait.finding = first + finding - 1;
		intern_bytes(&matcher->waits, &wait, sizeof(wait));
	}
}

static uint32_t leader_of(struct matcher *matcher, uint32_t finding)
{
	uint32_t *leaders = matcher->leaders;

	while (leaders[finding] != finding) {
		leaders[finding] = leaders[leaders[finding]];
		finding = leaders[finding];
	}
	return finding;
}

static void join(struct matcher *matcher, uint32_t one, uint32_t other)
{
	one = leader_of(matcher, one);
	other = leader_of(matcher, other);
	matcher->leaders[one > other ? one : other] = one > other ? other : one;
}

/* Waits with one key are the same by this rule. Returns 0 if the rule does not apply. */
static uint32_t key_of(struct matcher *matcher, const struct wait *wait, enum rule rule)
{
	const uint32_t keys[RULE_COUNT][2] = {
		[RULE_RESOURCE_AND_STACK] = { wait->resource, wait->stack },
		[RULE_RESOURCE_AND_SITE] = { wait->resource, wait->site },
		[RULE_STACK] = { 0, wait->stack },
		[RULE_NAMED_RESOURCE] = { wait->resource, 0 },
	};

	if ((rule == RULE_STACK && !wait->stack) ||
	    (rule == RULE_NAMED_RESOURCE && !wait->resource_is_name))
		return 0;
	return pair_number(matcher, wait->kind, pair_number(matcher, keys[rule][0], keys[rule][1]));
}

/* For each finding, whether it is already the same as one of the other capture. */
static bool *matched_findings(struct matcher *matcher)
{
	bool *matched = xcalloc(matcher->count + 1, sizeof(*matched));

	for (uint32_t finding = matcher->first_after; finding < matcher->count; finding++)
		if (leader_of(matcher, finding) < matcher->first_after)
			matched[leader_of(matcher, finding)] = true;
	for (uint32_t finding = 0; finding < matcher->count; finding++)
		matched[finding] = matched[leader_of(matcher, finding)];
	return matched;
}

static void apply_rule(struct matcher *matcher, enum rule rule)
{
	_cleanup_free_ bool *matched = matched_findings(matcher);
	/* By key: 1 + a finding that has it. */
	struct map holders[SIDE_COUNT] = {};

	for (int pass = 0; pass < 2; pass++) {
		vec_for_each(item, &matcher->waits.strings) {
			const struct wait *wait = (const void *)item->bytes;
			uint32_t key = matched[wait->finding] ? 0 : key_of(matcher, wait, rule);
			enum side side = wait->finding < matcher->first_after ? BEFORE : AFTER;
			uint32_t partner = map_value(&holders[!side], key);

			if (key && pass == 0)
				map_insert(&holders[side], key)->value = 1 + wait->finding;
			else if (key && partner)
				join(matcher, wait->finding, partner - 1);
		}
	}
	map_deinit(&holders[BEFORE]);
	map_deinit(&holders[AFTER]);
}

uint32_t *diff_match(const struct diff_side sides[SIDE_COUNT], const struct same_builds *builds)
{
	struct matcher matcher = {
		.builds = builds,
		.first_after = sides[BEFORE].findings->ranked.count,
	};

	matcher.count = matcher.first_after + sides[AFTER].findings->ranked.count;
	matcher.leaders = xcalloc(matcher.count + 1, sizeof(*matcher.leaders));
	for (uint32_t finding = 0; finding < matcher.count; finding++)
		matcher.leaders[finding] = finding;
	collect_waits(&matcher, &sides[BEFORE], 0);
	collect_waits(&matcher, &sides[AFTER], matcher.first_after);
	for (enum rule rule = 0; rule < RULE_COUNT; rule++)
		apply_rule(&matcher, rule);
	for (uint32_t finding = 0; finding < matcher.count; finding++)
		matcher.leaders[finding] = leader_of(&matcher, finding);
	intern_deinit(&matcher.names);
	intern_deinit(&matcher.tuples);
	intern_deinit(&matcher.waits);
	return matcher.leaders;
}
