/* --format svg: the flame graph of one kind of time. */
#include "base/escape.h"
#include "base/units.h"
#include "model/task_runtime.h"
#include "profile/source.h"
#include "render/export/flame_colors.h"
#include "render/export/flame_graph.h"
#include "render/format.h"

/* What a frame's time is spent on: a kind of wait, or one of these. */
enum {
	GROUP_IDLE = KIND_COUNT,
	GROUP_MIXED,
	GROUP_COUNT,
};

enum {
	TOOLTIP_POSITIONS = 16
};

static const struct style {
	bool by_kind;
	enum flame_palette palette, kernel_palette;
} styles[PROFILE_KIND_COUNT] = {
	[PROFILE_WALL] = { .by_kind = true },
	[PROFILE_CPU] = { false, PALETTE_HOT, PALETTE_PURPLE },
	[PROFILE_OFFCPU] = { false, PALETTE_IO, PALETTE_PURPLE },
	[PROFILE_WAKEUP] = { false, PALETTE_WAKEUP, PALETTE_PURPLE },
	[PROFILE_TASK] = { .by_kind = true },
	[PROFILE_REQUEST] = { .by_kind = true },
};

struct painter {
	const struct profile *profile;
	const struct style *style;
	struct profile_tree *tree;
	struct source_index sources;
	uint8_t *groups; /* by node: the group with most of its time, or GROUP_MIXED */
	double *idle_ns; /* by node */
	VEC(struct flame_legend_entry) legend;
	double legend_ns[GROUP_COUNT];
};

static unsigned int group_of(const struct profile_sample *sample)
{
	return sample->idle ? GROUP_IDLE : sample->kind;
}

static const char *group_name(unsigned int group)
{
	if (group < KIND_COUNT)
		return kind_name(group);
	return group == GROUP_IDLE ? "idle" : "mixed";
}

static uint32_t group_color(unsigned int group)
{
	if (group < KIND_COUNT)
		return kind_color(group);
	return group == GROUP_IDLE ? 0xececee : COLOR_NEUTRAL;
}

/* Gives the group the nodes in which it has most of the time, and returns its time. */
static double claim_nodes(struct painter *painter, const uint32_t *leaves, unsigned int group)
{
	const struct tree_node *nodes = painter->tree->nodes.items;
	size_t count = painter->tree->nodes.count;
	_cleanup_free_ double *sums = xcalloc(count, sizeof(*sums));

	vec_for_each(sample, &painter->profile->samples)
		if (group_of(sample) == group)
			sums[leaves[sample - painter->profile->samples.items]] +=
				(double)sample->weight_ns;
	for (size_t node = count - 1; node; node--) {
		sums[nodes[node].parent] += sums[node];
		if (sums[node] >= nodes[node].total * 0.75)
			painter->groups[node] = group;
	}
	if (group == GROUP_IDLE)
		memcpy(painter->idle_ns, sums, count * sizeof(*sums));
	return sums[0];
}

static void find_groups(struct painter *painter, const uint32_t *leaves)
{
	bool present[GROUP_COUNT] = {};

	painter->groups = xmalloc(painter->tree->nodes.count);
	painter->idle_ns = xcalloc(painter->tree->nodes.count, sizeof(double));
	memset(painter->groups, GROUP_MIXED, painter->tree->nodes.count);
	vec_for_each(sample, &painter->profile->samples)
		present[group_of(sample)] = true;
	for (unsigned int group = 0; group < GROUP_COUNT; group++) {
		if (!present[group])
			continue;

		double ns = claim_nodes(painter, leaves, group);

		if (!painter->style->by_kind)
			continue;
		painter->legend_ns[painter->legend.count] = ns;
		vec_push(&painter->legend, { group_name(group), group_color(group) });
	}
}

static void finish_legend(struct painter *painter)
{
	const struct style *style = painter->style;

	if (!painter->profile->total_ns)
		return;
	if (style->by_kind) {
		vec_push(&painter->legend, { group_name(GROUP_MIXED), group_color(GROUP_MIXED) });
		return;
	}
	vec_push(&painter->legend, { "user", palette_color(style->palette, "", 0) });
	vec_push(&painter->legend, { "kernel", palette_color(style->kernel_palette, "", 0) });
}

static void append_line(char **text, char *raw_line)
{
	_cleanup_free_ char *raw = raw_line, *before = *text;
	_cleanup_free_ char *line = escape_copy(raw, ESCAPE_TEXT);

	*text = xasprintf("%s%s%s", before ?: "", before ? "\n" : "", line);
}

/* The module, then the function's own position and what is inlined there, outermost first. */
static void describe_frame(const struct painter *painter, uint32_t frame, char **text)
{
	const struct capture *capture = painter->profile->capture;
	_cleanup_vec_ VEC(uint32_t) lines = {};

	if (*capture->frames.items[frame].module)
		append_line(text, xasprintf("in %s", capture->frames.items[frame].module));
	for (uint32_t at = painter->sources.first[frame]; at; at = painter->sources.next[at])
		vec_push(&lines, at);
	for (size_t i = lines.count; i && lines.count - i < TOOLTIP_POSITIONS; i--) {
		const struct capture_line *line = &capture->lines.items[lines.items[i - 1]];

		if (i == lines.count)
			append_line(text, xasprintf("at %s:%u", line->file, line->line));
		else
			append_line(text, xasprintf("inlined %s at %s:%u", line->function,
						    line->file, line->line));
	}
}

static void look_of(const void *context, uint32_t node, struct flame_look *look)
{
	const struct painter *painter = context;
	const struct style *style = painter->style;
	uint32_t frame = painter->tree->nodes.items[node].frame;
	enum frame_kind kind = painter->profile->capture->frames.items[frame].kind;
	unsigned int group = painter->groups[node];

	look->idle_ns = painter->idle_ns[node];
	if (style->by_kind)
		look->rgb =
			color_mix(group_color(group), 0xffffff, kind == FRAME_KERNEL ? 0.35 : 0);
	else if (!frame || kind == FRAME_MARKER)
		look->rgb = COLOR_NEUTRAL;
	else
		look->rgb =
			palette_color(kind == FRAME_KERNEL ? style->kernel_palette : style->palette,
				      look->name, look->length);
	if (group != GROUP_MIXED && painter->profile->kind != PROFILE_CPU)
		append_line(&look->more, xasprintf("mostly %s", group_name(group)));
	if (frame)
		describe_frame(painter, frame, &look->more);
}

static void painter_deinit(struct painter *painter)
{
	profile_tree_destroy(painter->tree);
	source_index_deinit(&painter->sources);
	free(painter->groups);
	free(painter->idle_ns);
	vec_deinit(&painter->legend);
}

static char *subtitle_of(const struct render_input *input, const struct profile *profile)
{
	const struct capture *capture = profile->capture;

	uint64_t hidden_ns = 0;

	for (uint32_t event = 1; event < capture->events.count; event++)
		if (input->view->events[event].verdict == VERDICT_FILTERED &&
		    profile_kind_covers(profile->kind, &capture->events.items[event]))
			hidden_ns += view_weight_ns(input->view, event);
	return xasprintf("%s%s%s of %s time in %s%s%s", capture->info.target,
			 *capture->info.target ? ": " : "", format_duration(profile->total_ns).text,
			 profile->kind == PROFILE_TASK      ? task_traits_of_all(capture)->noun
			 : profile->kind == PROFILE_REQUEST ? "request"
							    : "thread",
			 format_duration(input->view->until_ns - input->view->since_ns).text,
			 hidden_ns ? "; filters hide " : "",
			 hidden_ns ? format_duration(hidden_ns).text : "");
}

static struct error *write_svg(const struct render_input *input, FILE *out)
{
	_cleanup_(profile_destroyp) struct profile *profile =
		profile_create(input->view, input->kind);
	_cleanup_free_ uint32_t *leaves = NULL;
	_cleanup_(painter_deinit) struct painter painter = {
		.profile = profile,
		.style = &styles[input->kind],
		.tree = profile_tree_of(profile, &leaves),
	};
	_cleanup_free_ char *subtitle = subtitle_of(input, profile);
	_cleanup_free_ char *warning = profile_loss_note(profile->capture);

	source_index_init(&painter.sources, profile->capture);
	find_groups(&painter, leaves);
	finish_legend(&painter);

	const struct flame_graph graph = {
		.tree = painter.tree,
		.title = profile_title(profile->capture, input->kind),
		.subtitle = subtitle,
		.warning = warning,
		.legend = painter.legend.items,
		.legend_count = painter.legend.count,
		.legend_weights = painter.legend_ns,
		.idle_ns = painter.idle_ns[0],
		.look = look_of,
		.context = &painter,
	};

	flame_graph_write(&graph, out);
	return NULL;
}

static const struct format svg = {
	.name = "svg",
	.endings = { ".svg" },
	.write = write_svg,
};
REGISTER(formats, svg);
