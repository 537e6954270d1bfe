#include "diagnose/requests/branches.h"

#define CLEAR_SHARE 0.5
/* A smaller part of its cause is left out, which bounds the branches at each depth. */
#define TRIFLE_SHARE 0.01

void step_tree_init(struct step_tree *tree, const struct cause_context *context,
		    const struct ledger *ledger)
{
	_cleanup_free_ uint32_t *parents = xcalloc(ledger->steps.count, sizeof(*parents));
	_cleanup_free_ uint32_t *steps = xcalloc(ledger->segments.count + 1, sizeof(*steps));

	*tree = (struct step_tree){ .context = context, .ledger = ledger };
	for (size_t id = 1; id < ledger->steps.count; id++)
		parents[id] = 1 + ledger->steps.items[id].key.parent;
	for (size_t i = 0; i < ledger->segments.count; i++)
		steps[i] = ledger->segments.items[i].step;
	buckets_fill(&tree->children, ledger->steps.count + 1, parents, ledger->steps.count);
	buckets_fill(&tree->segments, ledger->steps.count, steps, ledger->segments.count);
}

void step_tree_deinit(struct step_tree *tree)
{
	buckets_deinit(&tree->children);
	buckets_deinit(&tree->segments);
}

const char *step_resource(const struct step *step)
{
	static const char *const words[] = {
		[STEP_QUEUE] = "the socket's queue",
		[STEP_SHARED] = "its turn in the event loop",
		[STEP_HANDOVER] = "the hand-over to a worker",
		[STEP_WORKER] = "a free worker",
		[STEP_PARKED] = "a timer or an event in the program",
		[STEP_CLIENT] = "the client",
		[STEP_UNSEEN] = "not seen",
	};

	if (step->key.type == STEP_QUEUE && *step->key.resource)
		return step->key.resource;
	return words[step->key.type] ?: step->key.resource;
}

/* A peer or the machine is one cause wherever it is waited for. So is what the grouping says. */
uint64_t step_activity(const struct cause_context *context, const struct step *step)
{
	const struct step_key *key = &step->key;
	/* A wait for a call that had no record is a wait for the same peer. */
	enum step_type type =
		key->type == STEP_PEER || key->type == STEP_CALL ? STEP_THREAD : key->type;
	uint64_t parts[3] = { map_pair(type, key->kind << 8 | key->operation) };
	bool by_group = key->kind == KIND_LOCK || key->kind == KIND_DISK ||
			key->kind == KIND_PIPE || key->kind == KIND_FAULT ||
			key->kind == KIND_DEADLOCK;

	if (key->kind == KIND_THROTTLED || key->kind == KIND_FROZEN ||
	    (key->kind == KIND_NETWORK && *key->resource)) {
		parts[1] = hash_bytes(key->resource, strlen(key->resource));
	} else if (by_group) {
		parts[1] = context->group_of[step->event];
	} else if (key->kind != KIND_RUNQUEUE) {
		parts[1] = (uintptr_t)key->program;
		if (type == STEP_THREAD && key->kind != KIND_CPU && key->kind != KIND_GC)
			parts[2] = (uintptr_t)source_place_of(context->view->model, key->user_stack)
					   .function;
	}
	return hash_bytes(parts, sizeof(parts));
}

struct member {
	uint64_t activity;
	double ns, activity_ns;
	uint32_t step;
};

typedef VEC(struct member) member_vec;

struct brancher {
	const struct step_tree *tree;
	struct finding *finding;
	double cause_ns;
};

/* Queues are passed through. A call is not, or its peer would seem to hold the caller's lock. */
static void gather_children(const struct step_tree *tree, uint32_t step, member_vec *members)
{
	struct id_list children = buckets_get(&tree->children, step + 1);

	for (size_t i = 0; i < children.count; i++) {
		const struct step *child = &tree->ledger->steps.items[children.ids[i]];

		if (child->key.type < STEP_CALL)
			gather_children(tree, children.ids[i], members);
		else
			vec_push(members, { step_activity(tree->context, child), child->ns, 0,
					    children.ids[i] });
	}
}

static int heaviest_first(const void *left, const void *right)
{
	const struct member *a = left, *b = right;

	return COMPARE(b->activity_ns, a->activity_ns) ?: COMPARE(a->activity, b->activity) ?: COMPARE(b->ns, a->ns) ?: COMPARE(a->step, b->step);
}

static void sort_members(member_vec *members)
{
	_cleanup_tally_ struct tally sums = {};
	_cleanup_(map_deinit) struct map firsts = {};

	vec_for_each(member, members) {
		/* A number that does not depend on addresses, so that ties fall alike each time. */
		struct map_entry *first = map_insert(&firsts, member->activity);

		member->activity = first->value = first->value ?: member->step;
		tally_add(&sums, member->activity, (uint64_t)member->ns);
	}
	vec_for_each(member, members)
		member->activity_ns = (double)map_value(&sums.sums, member->activity);
	vec_sort(members, heaviest_first);
}

static struct chain_link link_of(const struct step_tree *tree, struct id_list steps, double share)
{
	const struct view *view = tree->context->view;
	const struct step *step = &tree->ledger->steps.items[steps.ids[0]];
	const struct capture_event *ended =
		&view->capture->events.items[tree->ledger->steps.items[step->key.parent].event];
	_cleanup_tally_ struct tally threads = {};

	for (size_t i = 0; i < steps.count; i++) {
		struct id_list own = buckets_get(&tree->segments, steps.ids[i]);

		for (size_t j = 0; j < own.count; j++) {
			const struct segment *segment = &tree->ledger->segments.items[own.ids[j]];

			tally_add(&threads, segment->thread, (uint64_t)segment->ns);
		}
	}

	struct chain_link link = {
		.thread = threads.best,
		.kind = step->key.kind,
		.operation = step->key.operation,
		.resource = step->key.type == STEP_UNSEEN ? "" : step_resource(step),
		.user_stack = step->key.user_stack,
		.kernel_stack = step->key.kernel_stack,
		.wake_stack = ended->wake_source == WAKE_THREAD ? ended->waker_user_stack : 0,
		.thread_count = threads.sums.count,
		.share = share,
		.idle = step->event && view->events[step->event].idle,
		.state_known = step->key.type != STEP_UNSEEN,
	};

	if (!link.state_known) {
		link.user_stack = link.wake_stack;
		link.doubt = "it was not being traced then; the stack is that of the wake-up";
	}
	return link;
}

static void add_branches(struct brancher *brancher, struct id_list parents, double parent_ns,
			 uint32_t depth)
{
	const struct step_tree *tree = brancher->tree;
	_cleanup_vec_ member_vec members = {};
	_cleanup_vec_ VEC(uint32_t) ids = {};

	for (size_t i = 0; i < parents.count; i++)
		gather_children(tree, parents.ids[i], &members);
	sort_members(&members);
	vec_for_each(member, &members) {
		vec_push(&ids, member->step);
		if (member + 1 < members.items + members.count &&
		    member[1].activity == member->activity)
			continue;
		if (member->activity_ns <= TRIFLE_SHARE * brancher->cause_ns)
			break;

		struct id_list steps = { ids.items, ids.count };
		struct chain_link link = link_of(tree, steps, member->activity_ns / parent_ns);

		vec_push(&brancher->finding->branches,
			 { .link = link,
			   .place = source_place_of(tree->context->view->model, link.user_stack),
			   .share = member->activity_ns / brancher->cause_ns,
			   .depth = depth });
		add_branches(brancher, steps, member->activity_ns, depth + 1);
		ids.count = 0;
	}
}

void branches_build(const struct step_tree *tree, struct id_list steps, struct finding *finding)
{
	struct brancher brancher = { .tree = tree, .finding = finding };

	for (size_t i = 0; i < steps.count; i++)
		brancher.cause_ns += tree->ledger->steps.items[steps.ids[i]].ns;
	add_branches(&brancher, steps, brancher.cause_ns, 0);
	vec_for_each(branch, &finding->branches) {
		struct chain_link link = branch->link;

		if (branch->depth != finding->chain.count)
			break;
		if (link.share < CLEAR_SHARE && !link.doubt)
			link.doubt = "this accounts for less than half of the wait";
		vec_push(&finding->chain, link);
	}
}
