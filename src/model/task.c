#include "model/task.h"

#include "base/pattern.h"
#include "model/task_runtime.h"
#include "model/user_stack.h"

enum {
	MAX_PARKING_DEPTH = 12
};

static bool parks_in(const struct model *model, uint32_t stack, const char *patterns)
{
	for (int depth = 0; stack && !model->user[stack].own && depth < MAX_PARKING_DEPTH;
	     depth++) {
		if (pattern_list_matches(patterns, stack_leaf(model->capture, stack)->name))
			return true;
		stack = model->capture->stacks.items[stack].parent;
	}
	return false;
}

static bool fits(const struct model *model, const struct task_wait_rule *rule,
		 const struct capture_event *wait)
{
	if (!pattern_matches(rule->reason, model->capture->calls.items[wait->call].name))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(rule->frames); i++)
		if (rule->frames[i] && !parks_in(model, wait->user_stack, rule->frames[i]))
			return false;
	return !rule->unless || !parks_in(model, wait->user_stack, rule->unless);
}

static const struct wait_class *find_class(const struct model *model,
					   const struct task_traits *traits,
					   const struct capture_event *wait)
{
	static const struct wait_class unknown = { .kind = KIND_OTHER };

	for (size_t i = 0; i < traits->wait_count; i++)
		if (fits(model, &traits->waits[i], wait))
			return &traits->waits[i].class;
	return &unknown;
}

struct wait_class classify_task(struct task_classifier *classifier, uint32_t event)
{
	const struct model *model = classifier->model;
	const struct capture_event *wait = &model->capture->events.items[event];
	const struct task_traits *traits = task_traits_of(model->capture, wait->thread);
	struct map_entry *known =
		map_insert(&classifier->classes,
			   hash_number(map_pair(wait->user_stack, wait->call)) ^ (uintptr_t)traits);

	if (!known->pointer)
		known->pointer = (void *)find_class(model, traits, wait);

	struct wait_class class = *(const struct wait_class *)known->pointer;
	const struct preset_rule *rule = model->user[wait->user_stack].kind;

	/* Libraries build pools and calls from channels; their locks and sockets are just that. */
	if (rule && (class.kind == KIND_CHANNEL || class.kind == KIND_CONDITION))
		return (struct wait_class){ rule->kind, rule->operation, rule->label };
	return class;
}

void task_classifier_deinit(struct task_classifier *classifier)
{
	map_deinit(&classifier->classes);
}
