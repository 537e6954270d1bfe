#include "diff/tree.h"

#include <math.h>
#include <sys/param.h>

#include "profile/requests.h"

static char *stable_name(const void *builds, const struct capture_frame *frame, const char *name)
{
	return frame ? stable_frame_name(builds, frame) : stable_thread_name(name);
}

/* Adds the side's stacks. Returns, by event, the node where it ends, or 0 if it is left out. */
static uint32_t *add_side(struct profile_tree *tree, const struct diff *diff, enum side side)
{
	const struct tree_renamer renamer = { stable_name, &diff->builds };
	const struct view *view = diff->sides[side].view;
	const struct capture *capture = view->capture;
	uint32_t *ends = xcalloc(capture->events.count, sizeof(*ends));
	_cleanup_(profile_destroyp) struct profile *profile =
		profile_create_unsorted(view, diff->options->kind, ends);
	_cleanup_free_ uint32_t *leaves = profile_tree_add_paths(tree, profile, &renamer);

	for (uint32_t id = 1; id < capture->events.count; id++) {
		/* Idle time only mirrors the rest, and would fill the picture. */
		bool shown =
			ends[id] && (view->show_idle || !view->events[id].idle) &&
			!coverage_gap(&diff->sides[!side].coverage, &capture->events.items[id]);

		ends[id] = shown ? leaves[ends[id] - 1] : 0;
	}
	return ends;
}

static void allocate_figures(struct diff_tree *tree)
{
	size_t count = tree->tree->nodes.count;

	for (enum side side = 0; side < SIDE_COUNT; side++)
		tree->total_ns[side] = xcalloc(count, sizeof(double));
	tree->changes = xcalloc(count, sizeof(*tree->changes));
	tree->unclear = xcalloc(count, sizeof(*tree->unclear));
	tree->more_work = xcalloc(count, sizeof(*tree->more_work));
}

static void sum_times(struct diff_tree *tree, const struct diff *diff, uint32_t *ends[SIDE_COUNT])
{
	struct tree_node *nodes = tree->tree->nodes.items;
	size_t count = tree->tree->nodes.count;

	for (enum side side = 0; side < SIDE_COUNT; side++) {
		const struct view *view = diff->sides[side].view;
		double *ns = tree->total_ns[side];

		for (uint32_t id = 1; id < view->capture->events.count; id++)
			if (ends[side][id])
				ns[ends[side][id]] +=
					diff->noise.scale[side] * (double)view_weight_ns(view, id);
		for (size_t node = count - 1; node; node--)
			nodes[node].self = fmax(nodes[node].self, ns[node]);
		for (size_t node = count - 1; node; node--)
			ns[nodes[node].parent] += ns[node];
	}
	profile_tree_sum(tree->tree);
}

/* A node that is large enough to be called a change. */
struct judged_node {
	uint32_t node;
	bool has_judged_child;
	struct series series[SIDE_COUNT];
};

typedef VEC(struct judged_node) judged_nodes;

/* Returns, by node, its index in `judged`, or that of its nearest caller there. */
static uint32_t *choose_nodes(const struct diff_tree *tree, double floor_ns, judged_nodes *judged)
{
	uint32_t *places = xcalloc(tree->tree->nodes.count, sizeof(*places));

	vec_add(judged);
	for (uint32_t node = 1; node < tree->tree->nodes.count; node++) {
		places[node] = places[tree->tree->nodes.items[node].parent];
		if (fmax(tree->total_ns[BEFORE][node], tree->total_ns[AFTER][node]) <= floor_ns)
			continue;
		judged->items[places[node]].has_judged_child = true;
		places[node] = judged->count;
		vec_add(judged)->node = node;
	}
	return places;
}

static void judge_nodes(struct diff_tree *tree, const struct diff *diff, uint32_t *ends[SIDE_COUNT])
{
	_cleanup_vec_ judged_nodes judged = {};
	_cleanup_free_ uint32_t *places = choose_nodes(tree, diff->noise.floor_ns, &judged);
	struct noise_model noise = diff->noise;
	size_t stack_count = 0;

	/* The frames of one stack are one figure. Few stacks get the same test as the findings. */
	vec_for_each(own, &judged)
		stack_count += !own->has_judged_child;
	noise.figure_count = MAX(noise.figure_count, stack_count);
	for (enum side side = 0; side < SIDE_COUNT; side++)
		for (uint32_t id = 1; id < diff->sides[side].view->capture->events.count; id++)
			if (ends[side][id])
				series_add_event(&judged.items[places[ends[side][id]]].series[side],
						 diff->sides[side].view, id);
	for (size_t i = judged.count; i--;) {
		const struct judged_node *own = &judged.items[i];
		struct judged_node *caller =
			&judged.items[places[tree->tree->nodes.items[own->node].parent]];
		struct comparison time = { .ns = { tree->total_ns[BEFORE][own->node],
						   tree->total_ns[AFTER][own->node] } };

		compare_time(&noise, own->series, &time);
		tree->changes[own->node] = time.change;
		tree->unclear[own->node] = time.unclear;
		tree->more_work[own->node] = diff_is_more_work(diff, &time);
		for (enum side side = 0; i && side < SIDE_COUNT; side++)
			series_add(&caller->series[side], &own->series[side]);
	}
}

struct request_node {
	struct request_series series[SIDE_COUNT];
};

typedef VEC(struct request_node) request_nodes;

static void add_requests(struct profile_tree *tree, const struct diff *diff, enum side side,
			 request_nodes *nodes)
{
	const struct tree_renamer renamer = { stable_name, &diff->builds };
	const struct request_side *own = &diff->requests.sides[side];

	for (size_t slice = 0; slice < SLICE_COUNT; slice++) {
		_cleanup_(profile_destroyp) struct profile *profile = xcalloc(1, sizeof(*profile));

		profile->capture = own->traffic->view->capture;
		request_profile_fill_with(profile, own->traffic, request_side_slice(own, slice));

		_cleanup_free_ uint32_t *leaves = profile_tree_add_paths(tree, profile, &renamer);

		while (nodes->count < tree->nodes.count)
			vec_add(nodes);
		for (size_t i = 0; i < profile->samples.count; i++)
			request_series_add(&nodes->items[leaves[i]].series[side], slice,
					   profile->samples.items[i].kind,
					   (double)profile->samples.items[i].weight_ns);
	}
}

/* Its times are for one request. It stays empty unless both sides have the same requests. */
static void build_request_tree(struct diff_tree *tree, const struct diff *diff)
{
	const struct diff_service *requests = &diff->requests;
	_cleanup_vec_ request_nodes nodes = {};

	for (enum side side = 0; side < SIDE_COUNT; side++)
		if (requests->mean.change != CHANGE_UNMEASURED)
			add_requests(tree->tree, diff, side, &nodes);
	allocate_figures(tree);
	for (size_t id = 0; id < nodes.count; id++)
		tree->tree->nodes.items[id].self =
			fmax(request_series_mean_ns(&nodes.items[id].series[BEFORE],
						    &requests->sides[BEFORE]),
			     request_series_mean_ns(&nodes.items[id].series[AFTER],
						    &requests->sides[AFTER]));
	for (size_t id = nodes.count; id--;) {
		const struct request_series *series = nodes.items[id].series;
		struct request_node *caller = &nodes.items[tree->tree->nodes.items[id].parent];
		struct comparison time = {};

		for (enum side side = 0; side < SIDE_COUNT; side++) {
			time.ns[side] = tree->total_ns[side][id] =
				request_series_mean_ns(&series[side], &requests->sides[side]);
			if (id)
				request_series_merge(&caller->series[side], &series[side]);
		}
		compare_per_request(&requests->noise, requests->sides, series, &time);
		tree->changes[id] = time.change;
		tree->unclear[id] = time.unclear;
	}
	profile_tree_sum(tree->tree);
}

void diff_tree_init(struct diff_tree *tree, const struct diff *diff)
{
	tree->tree = profile_tree_create();
	if (diff->options->kind == PROFILE_REQUEST) {
		build_request_tree(tree, diff);
		return;
	}

	_cleanup_free_ uint32_t *before = add_side(tree->tree, diff, BEFORE);
	_cleanup_free_ uint32_t *after = add_side(tree->tree, diff, AFTER);
	uint32_t *ends[SIDE_COUNT] = { before, after };

	allocate_figures(tree);
	sum_times(tree, diff, ends);
	judge_nodes(tree, diff, ends);
}

void diff_tree_deinit(struct diff_tree *tree)
{
	profile_tree_destroy(tree->tree);
	free(tree->changes);
	free(tree->unclear);
	free(tree->more_work);
	free(tree->total_ns[BEFORE]);
	free(tree->total_ns[AFTER]);
}
