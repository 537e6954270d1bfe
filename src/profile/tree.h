/* A call tree whose frames are merged by name: the shape of a flame graph and of a folded file. */
#pragma once

#include "profile/profile.h"

struct tree_node {
	double self, total;                 /* nanoseconds, or a folded file's counts */
	uint32_t parent;                    /* less than the node's own index */
	uint32_t first_child, next_sibling; /* in no order; 0 ends the list */
	uint32_t name;                      /* a number in `names` */
	uint32_t frame; /* the capture's frame in the heaviest stack through here, or 0 */
};

struct profile_tree {
	VEC(struct tree_node) nodes; /* node 0 is the root, "all" */
	struct intern names;         /* raw text */
	struct map branches;         /* (parent, name) to child, for parents with several */
};

/* Gives the name to merge by, which the tree frees. `frame` is NULL for a comm or a marker. */
struct tree_renamer {
	char *(*rename)(const void *context, const struct capture_frame *frame, const char *name);
	const void *context;
};

struct profile_tree *profile_tree_create(void);
void profile_tree_destroy(struct profile_tree *tree);
DEFINE_CLEANUP(struct profile_tree *, profile_tree_destroy)

/* Finds or adds the child of this name, which is a number in tree->names. */
uint32_t profile_tree_child(struct profile_tree *tree, uint32_t parent, uint32_t name);
/*
 * Adds the path of each sample (comm, user frames, kernel frames, marker) but no weight. Returns
 * the leaf of each sample, for the caller to free. `renamer` may be NULL.
 */
uint32_t *profile_tree_add_paths(struct profile_tree *tree, const struct profile *profile,
				 const struct tree_renamer *renamer);
/* Sets each node's total from the `self` of those under it. */
void profile_tree_sum(struct profile_tree *tree);
/* All three steps for one profile. If `leaves` is not NULL, the caller frees *leaves. */
struct profile_tree *profile_tree_of(const struct profile *profile, uint32_t **leaves);

static inline const char *profile_tree_name(const struct profile_tree *tree, uint32_t node)
{
	return intern_get(&tree->names, tree->nodes.items[node].name);
}

/* A node's place in a flame graph. */
struct tree_box {
	double start; /* the weight to its left */
	uint32_t node, depth;
};

typedef VEC(struct tree_box) tree_boxes;

/*
 * The root and every node with a total of at least `min_total`: each before its children, and
 * those in the order of their names. The caller frees it with vec_deinit().
 */
tree_boxes profile_tree_layout(const struct profile_tree *tree, double min_total);
