/*
 * Events fall into families, and the members of a family are one finding, but for a member large
 * enough to be a problem of its own. The locks that one function waits for are a family: many small
 * ones are per-object locks, whereas a dominant one is a finding wherever it is taken. So
 * are the files and pipes of one function, and the functions of one program on a CPU.
 */
#include "diagnose/grouping.h"

#include "model/classify.h"
#include "model/deadlock.h"
#include "model/timeouts.h"

#define LOCK_STANDS_ALONE 0.67
#define FUNCTION_STANDS_ALONE 0.1

/* Text is compared by address. There is no padding, as the bytes are a key. */
struct key {
	const char *program, *function;
	uint32_t resource : 31, of_tasks : 1;
	uint8_t kind, operation, idle, alone;
};

struct member {
	struct key family, own; /* own.alone is 0 if it can never stand alone */
};

struct grouper {
	const struct view *view;
	struct intern members, families, groups, symbols;
	struct map function_of_stack, symbol_of_resource;
	VEC(uint64_t) member_ns, family_ns;
};

static void grouper_deinit(struct grouper *grouper)
{
	intern_deinit(&grouper->members);
	intern_deinit(&grouper->families);
	intern_deinit(&grouper->groups);
	intern_deinit(&grouper->symbols);
	map_deinit(&grouper->function_of_stack);
	map_deinit(&grouper->symbol_of_resource);
	vec_deinit(&grouper->member_ns);
	vec_deinit(&grouper->family_ns);
}

static const char *function_of(struct grouper *grouper, uint32_t stack)
{
	struct map_entry *known = map_insert(&grouper->function_of_stack, stack);

	if (!known->pointer)
		known->pointer = (void *)model_function(grouper->view->model, stack);
	return known->pointer;
}

/* One number for "locks" and "locks+0x28", and one for all bare addresses. */
static uint32_t symbol_of(struct grouper *grouper, uint32_t id)
{
	struct map_entry *known =
		map_insert(&grouper->symbol_of_resource, grouper->view->model->events[id].resource);

	if (!known->value) {
		const char *name = model_resource(grouper->view->model, id);

		known->value = intern_bytes(&grouper->symbols, name,
					    strncmp(name, "0x", 2) ? strcspn(name, "+") : 0);
	}
	return known->value;
}

static void place_lock(struct grouper *grouper, uint32_t id, struct member *member)
{
	const struct view *view = grouper->view;
	const struct capture_resource *lock =
		&view->capture->resources.items[view->capture->events.items[id].resource];
	const struct preset_rule *rule = kind_rule(view->model, &view->capture->events.items[id]);
	enum wait_operation operation = view->model->events[id].operation;
	/* A kernel lock is that of the call's file only if its words say so. */
	bool identified = *lock->name && (!(rule && rule->label) || operation == OP_FILE_LOCK) &&
			  (operation != OP_KERNEL_LOCK ||
			   (lock->type == RESOURCE_FILE &&
			    strstr(model_resource(view->model, id), lock->name)));

	member->family.resource =
		lock->type == RESOURCE_FUTEX || !identified ? symbol_of(grouper, id) : 0;
	if (rule && rule->pooled)
		member->family.function = NULL;
	/* A label for a sort of lock does not tell one lock from another. */
	if (!identified || member->family.idle)
		return;
	member->own = member->family;
	member->own.function = NULL;
	member->own.resource = view->model->events[id].resource;
	member->own.alone = true;
	/* Unlike an address, these are the same lock in every program. */
	if (lock->type == RESOURCE_FILE || lock->type == RESOURCE_IPC)
		member->own.program = member->family.program = NULL;
	/* One path may be another file in each container, and the row has the inode. */
	if (operation == OP_FILE_LOCK)
		member->own.resource = view->capture->events.items[id].resource;
}

/* A program that a command runs is slow as a whole. */
static bool is_step(const struct view *view, uint32_t thread)
{
	return view->command_process &&
	       view->capture->threads.items[thread].process != view->command_process;
}

static struct member place(struct grouper *grouper, uint32_t id)
{
	const struct view *view = grouper->view;
	const struct capture_event *event = &view->capture->events.items[id];
	const struct event_class *class = &view->model->events[id];
	const struct judgement *judged = &view->events[id];
	struct member member = { .family = { .kind = class->kind,
					     .operation = class->operation,
					     .of_tasks = is_of_task(view, id),
					     .idle = judged->idle } };
	const struct capture_resource *resource = &view->capture->resources.items[event->resource];

	switch (class->kind) {
	case KIND_RUNQUEUE:
		return member;
	case KIND_THROTTLED:
	case KIND_FROZEN:
		member.family.resource = class->resource;
		return member;
	case KIND_DEADLOCK:
		member.family.operation = OP_NONE;
		member.family.resource = deadlock_first(view->model, id);
		return member;
	default:
		member.family.program = capture_thread_process(view->capture, event->thread)->comm;
		member.family.function = function_of(grouper, event->user_stack);
	}
	/* Two steps of a command that both sleep have no resource to tell them apart. */
	if (class->kind == KIND_SLEEP &&
	    *capture_thread_process(view->capture, event->thread)->command_line)
		member.family.program =
			capture_thread_process(view->capture, event->thread)->command_line;
	if (class->kind == KIND_CPU) {
		member.own = member.family;
		member.own.alone = !is_step(view, event->thread);
		member.family.function = NULL;
	} else if (class->kind == KIND_LOCK) {
		place_lock(grouper, id, &member);
	} else if (resource->flags & RESOURCE_OUTBOUND ||
		   (class->kind == KIND_NETWORK && !event->resource && may_have_timed_out(event))) {
		member.family.resource = class->resource;
		if (judged->reason == REASON_HARMFUL)
			member.family.program = member.family.function = NULL;
	} else if (!judged->idle && *resource->name &&
		   (resource->type == RESOURCE_FILE || resource->type == RESOURCE_PIPE)) {
		member.own = member.family;
		member.own.program = member.own.function = NULL;
		member.own.resource = class->resource;
		member.own.alone = true;
	}
	return member;
}

static const struct member *member_at(const struct grouper *grouper, uint32_t number)
{
	return (const struct member *)intern_get(&grouper->members, number);
}

static uint32_t family_of(struct grouper *grouper, uint32_t member)
{
	return intern_bytes(&grouper->families, &member_at(grouper, member)->family,
			    sizeof(struct key));
}

static bool stands_alone(struct grouper *grouper, uint32_t number)
{
	const struct member *member = member_at(grouper, number);
	double needed = member->family.kind == KIND_CPU ? FUNCTION_STANDS_ALONE : LOCK_STANDS_ALONE;
	uint64_t family_ns = grouper->family_ns.items[family_of(grouper, number) - 1];

	return member->own.alone &&
	       (double)grouper->member_ns.items[number - 1] >= needed * (double)family_ns;
}

/* By the member's number less 1: that of its group. */
static uint32_t *settle_members(struct grouper *grouper)
{
	uint32_t count = grouper->member_ns.count;
	uint32_t *groups = xcalloc(count + 1, sizeof(*groups));

	for (uint32_t i = 0; i < count; i++) {
		uint32_t family = family_of(grouper, i + 1);

		if (family > grouper->family_ns.count)
			vec_push(&grouper->family_ns, 0);
		grouper->family_ns.items[family - 1] += grouper->member_ns.items[i];
	}
	for (uint32_t i = 0; i < count; i++)
		if (stands_alone(grouper, i + 1))
			intern_bytes(&grouper->groups, &member_at(grouper, i + 1)->own,
				     sizeof(struct key));
	/* What stands alone in one family does so in all. */
	for (uint32_t i = 0; i < count; i++) {
		const struct member *member = member_at(grouper, i + 1);

		groups[i] = intern_find(&grouper->groups, &member->own, sizeof(struct key));
		if (!member->own.alone || !groups[i])
			groups[i] =
				intern_bytes(&grouper->groups, &member->family, sizeof(struct key));
	}
	return groups;
}

uint32_t group_events(const struct view *view, uint32_t *group_of)
{
	_cleanup_(grouper_deinit) struct grouper grouper = { .view = view };
	size_t count = view->capture->events.count;

	for (uint32_t id = 1; id < count; id++) {
		if (!group_of[id])
			continue;

		struct member member = place(&grouper, id);

		group_of[id] = intern_bytes(&grouper.members, &member, sizeof(member));
		if (group_of[id] > grouper.member_ns.count)
			vec_push(&grouper.member_ns, 0);
		grouper.member_ns.items[group_of[id] - 1] += view_weight_ns(view, id);
	}

	_cleanup_free_ uint32_t *groups = settle_members(&grouper);

	for (uint32_t id = 1; id < count; id++)
		if (group_of[id])
			group_of[id] = groups[group_of[id] - 1];
	return intern_count(&grouper.groups);
}
