#include "model/user_stack.h"

#include "base/pattern.h"

struct frame_facts {
	const struct preset_rule *kind, *idleness, *under;
	bool library, wrapper;
};

bool frame_is_named(const struct capture_frame *frame)
{
	return frame->kind != FRAME_MARKER && *frame->name && strcmp(frame->name, "[jit]") != 0 &&
	       !strstr(frame->name, "+0x");
}

bool frame_is_libc(const struct capture_frame *frame)
{
	return pattern_list_matches("libc.so* libc-*.so libpthread* ld-musl*", frame->module);
}

static struct frame_facts judge_frame(const struct rules *rules, const struct capture_frame *frame)
{
	struct frame_facts facts = {
		.library = frame->kind != FRAME_KERNEL && frame->kind != FRAME_MARKER &&
			   rules_match(rules, RULE_LIBRARY_MODULE, frame->module),
	};

	if (frame->kind == FRAME_KERNEL || !frame_is_named(frame))
		return facts;
	facts.library = facts.library || rules_match(rules, RULE_LIBRARY, frame->name);
	facts.wrapper = !facts.library && rules_match(rules, RULE_WRAPPER, frame->name);
	facts.kind = rules_match(rules, RULE_KIND, frame->name);
	facts.idleness = rules_match(rules, RULE_IDLENESS, frame->name);
	facts.under = rules_match(rules, RULE_IDLENESS_UNDER, frame->name);
	return facts;
}

static bool is_plain_lock(const struct preset_rule *rule)
{
	return rule && rule->kind == KIND_LOCK && !may_be_semaphore(rule->operation);
}

/*
 * Taking the mutex again at the end of a condition wait is contention, whoever called. Likewise a
 * thread that wakes during a collection waits for the collector.
 */
static const struct preset_rule *combine_kinds(const struct preset_rule *outer,
					       const struct preset_rule *inner)
{
	if (inner && inner->kind == KIND_GC)
		return inner;
	return !outer || (is_plain_lock(inner) && !is_plain_lock(outer)) ? inner : outer;
}

/* A library may run a task that blocks below its own idle loop, so busy wins over idle. */
static const struct preset_rule *combine_idleness(const struct preset_rule *outer,
						  const struct preset_rule *inner)
{
	return !outer || (inner && inner->hint == HINT_BUSY) ? inner : outer;
}

static struct user_facts extend(struct user_facts facts, uint32_t stack,
				const struct capture_frame *frame, const struct frame_facts *leaf)
{
	bool wraps = leaf->wrapper && facts.site;

	/* Nameless JIT code is as likely the runtime's as the program's. */
	facts.own = !leaf->library && frame->kind != FRAME_MARKER &&
		    (frame->kind == FRAME_NATIVE || frame_is_named(frame) || !facts.site);
	facts.truncated |= frame->kind == FRAME_MARKER && !strcmp(frame->name, "[truncated]");
	if (facts.own && !wraps)
		facts.site = stack;
	/* In a stripped program, the static helpers of an exported function have no names. */
	if (!leaf->library && !wraps && (frame->kind != FRAME_NATIVE || frame_is_named(frame))) {
		/* The code that takes a lock calls none of the program's. */
		facts.kind =
			!frame_is_named(frame) && is_plain_lock(facts.kind) ? facts.kind : NULL;
		facts.idleness = facts.of_condition = NULL;
	}
	if (leaf->kind && leaf->kind->of_condition)
		facts.of_condition = leaf->kind;
	else if (!facts.kind && facts.of_condition && leaf->kind &&
		 leaf->kind->kind == KIND_CONDITION)
		facts.kind = facts.of_condition;
	else
		facts.kind = combine_kinds(facts.kind, leaf->kind);
	facts.idleness = combine_idleness(facts.idleness, leaf->idleness);
	facts.under = leaf->under ?: facts.under;
	return facts;
}

/* A library function's nameless helper is library code too, as is the stub of a native method. */
static bool helps_library(const struct capture_frame *frame, const struct capture_frame *caller)
{
	if (frame_is_named(frame) || frame->kind != caller->kind)
		return false;
	return frame->kind == FRAME_NATIVE ? caller->module == frame->module
					   : frame->kind == FRAME_JIT && frame_is_named(caller);
}

static const struct preset_rule *rule_of_call(const struct rules *rules,
					      const struct capture_frame *caller,
					      const struct capture_frame *callee)
{
	char call[512];

	if (!rules->of_type[RULE_IDLENESS_CALL].count || callee->kind == FRAME_KERNEL ||
	    !frame_is_named(callee))
		return NULL;
	snprintf(call, sizeof(call), "%s > %s", caller->name, callee->name);
	return rules_match(rules, RULE_IDLENESS_CALL, call);
}

struct user_facts *user_facts_create(const struct capture *capture, const struct rules *rules)
{
	_cleanup_free_ struct frame_facts *frames = xcalloc(capture->frames.count, sizeof(*frames));
	struct user_facts *stacks = xcalloc(capture->stacks.count, sizeof(*stacks));
	_cleanup_(map_deinit) struct map first_of_name = {};

	for (size_t id = 1; id < capture->frames.count; id++) {
		const struct capture_frame *frame = &capture->frames.items[id];
		struct map_entry *first = map_insert(&first_of_name, (uintptr_t)frame->name);
		const struct capture_frame *twin = &capture->frames.items[first->value];

		if (first->value && twin->module == frame->module && twin->kind == frame->kind) {
			frames[id] = frames[first->value];
		} else {
			frames[id] = judge_frame(rules, frame);
			first->value = id;
		}
	}
	for (uint32_t id = 1; id < capture->stacks.count; id++) {
		const struct capture_stack *node = &capture->stacks.items[id];
		const struct capture_frame *frame = &capture->frames.items[node->frame];
		struct frame_facts leaf = frames[node->frame];

		if (node->parent && !stacks[node->parent].own &&
		    helps_library(frame, stack_leaf(capture, node->parent)))
			leaf.library = true;
		leaf.under = leaf.under
				     ?: rule_of_call(rules,
						     stack_leaf(capture, stacks[node->parent].site),
						     frame);
		stacks[id] = extend(stacks[node->parent], id, frame, &leaf);
	}
	return stacks;
}
