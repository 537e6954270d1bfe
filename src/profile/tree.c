#include "profile/tree.h"

struct profile_tree *profile_tree_create(void)
{
	struct profile_tree *tree = xcalloc(1, sizeof(*tree));

	vec_push(&tree->nodes, { .name = intern_text(&tree->names, "all") });
	return tree;
}

void profile_tree_destroy(struct profile_tree *tree)
{
	vec_deinit(&tree->nodes);
	intern_deinit(&tree->names);
	map_deinit(&tree->branches);
	free(tree);
}

static uint32_t add_node(struct profile_tree *tree, uint32_t parent, uint32_t name)
{
	vec_push(&tree->nodes, { .parent = parent, .name = name });
	return tree->nodes.count - 1;
}

/* Most nodes have one child. It stays at the head of the list, and never enters the hash map. */
uint32_t profile_tree_child(struct profile_tree *tree, uint32_t parent, uint32_t name)
{
	uint32_t first = tree->nodes.items[parent].first_child;

	if (!first) {
		first = add_node(tree, parent, name);
		tree->nodes.items[parent].first_child = first;
	}
	if (tree->nodes.items[first].name == name)
		return first;

	struct map_entry *branch = map_insert(&tree->branches, map_pair(parent, name));

	if (!branch->value) {
		branch->value = add_node(tree, parent, name);
		tree->nodes.items[branch->value].next_sibling =
			tree->nodes.items[first].next_sibling;
		tree->nodes.items[first].next_sibling = branch->value;
	}
	return branch->value;
}

static uint32_t name_number(struct profile_tree *tree, const struct capture_frame *frame,
			    const char *name, const struct tree_renamer *renamer)
{
	_cleanup_free_ char *renamed =
		renamer ? renamer->rename(renamer->context, frame, name) : NULL;

	name = renamed ?: name;
	return intern_text(&tree->names, *name ? name : "[unknown]");
}

uint32_t *profile_tree_add_paths(struct profile_tree *tree, const struct profile *profile,
				 const struct tree_renamer *renamer)
{
	const struct capture *capture = profile->capture;
	_cleanup_free_ uint32_t *names = xcalloc(capture->frames.count + 1, sizeof(*names));
	uint32_t *leaves = xcalloc(profile->samples.count + 1, sizeof(*leaves));
	uint32_t frames[PROFILE_MAX_DEPTH];

	vec_for_each(sample, &profile->samples) {
		size_t depth =
			profile_frames(capture, sample->user_stack, sample->kernel_stack, frames);
		uint32_t node =
			profile_tree_child(tree, 0, name_number(tree, NULL, sample->comm, renamer));

		for (size_t i = 0; i < depth; i++) {
			uint32_t frame = frames[i];
			const struct capture_frame *row = &capture->frames.items[frame];

			if (!names[frame])
				names[frame] = name_number(tree, row, row->name, renamer);
			node = profile_tree_child(tree, node, names[frame]);
			if (!tree->nodes.items[node].frame)
				tree->nodes.items[node].frame = frame;
		}
		if (sample->marker)
			node = profile_tree_child(tree, node,
						  name_number(tree, NULL, sample->marker, renamer));
		leaves[sample - profile->samples.items] = node;
	}
	return leaves;
}

void profile_tree_sum(struct profile_tree *tree)
{
	struct tree_node *nodes = tree->nodes.items;

	vec_for_each(node, &tree->nodes)
		node->total = node->self;
	for (size_t node = tree->nodes.count - 1; node; node--)
		nodes[nodes[node].parent].total += nodes[node].total;
}

struct profile_tree *profile_tree_of(const struct profile *profile, uint32_t **leaves)
{
	struct profile_tree *tree = profile_tree_create();
	_cleanup_free_ uint32_t *found = profile_tree_add_paths(tree, profile, NULL);

	for (size_t i = 0; i < profile->samples.count; i++)
		tree->nodes.items[found[i]].self += (double)profile->samples.items[i].weight_ns;
	profile_tree_sum(tree);
	if (leaves)
		*leaves = take_ptr(&found);
	return tree;
}

static int last_name_first(const void *left, const void *right, void *tree)
{
	const struct tree_box *a = left, *b = right;

	return strcmp(profile_tree_name(tree, b->node), profile_tree_name(tree, a->node));
}

/* Pushes the children that are heavy enough, so that the leftmost is popped first. */
static void push_children(const struct profile_tree *tree, struct tree_box box, double min_total,
			  tree_boxes *pending)
{
	const struct tree_node *nodes = tree->nodes.items;
	size_t base = pending->count;

	for (uint32_t node = nodes[box.node].first_child; node; node = nodes[node].next_sibling)
		if (nodes[node].total >= min_total)
			vec_push(pending, { .node = node, .depth = box.depth + 1 });
	qsort_r(pending->items + base, pending->count - base, sizeof(box), last_name_first,
		(void *)tree);
	for (size_t i = pending->count; i > base; i--) {
		pending->items[i - 1].start = box.start;
		box.start += nodes[pending->items[i - 1].node].total;
	}
}

tree_boxes profile_tree_layout(const struct profile_tree *tree, double min_total)
{
	_cleanup_vec_ tree_boxes pending = {};
	tree_boxes boxes = {};

	vec_push(&pending, { .node = 0 });
	while (pending.count) {
		struct tree_box box = pending.items[--pending.count];

		vec_push(&boxes, box);
		push_children(tree, box, min_total, &pending);
	}
	return boxes;
}
