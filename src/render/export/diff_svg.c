/* The differential flame graph. */
#include <math.h>

#include "diff/tree.h"
#include "render/diff.h"
#include "render/export/flame_colors.h"
#include "render/export/flame_graph.h"

/* The faintest change must not pass for none. */
#define MIN_TINT 0.3

/* `share` is the difference as a part of the larger time. */
static uint32_t tint(uint32_t rgb, double share)
{
	return color_mix(COLOR_SAME, rgb, MIN_TINT + (1 - MIN_TINT) * share);
}

static void look_of(const void *context, uint32_t node, struct flame_look *look)
{
	const struct diff_tree *tree = context;
	double before_ns = tree->total_ns[BEFORE][node], after_ns = tree->total_ns[AFTER][node];
	const struct comparison time = { { before_ns, after_ns },
					 .change = tree->changes[node],
					 .unclear = tree->unclear[node] };

	look->rgb = COLOR_SAME;
	if (comparison_changed(&time) && !tree->more_work[node])
		look->rgb = tint(after_ns > before_ns ? COLOR_GREW : COLOR_SHRANK,
				 fabs(after_ns - before_ns) / fmax(before_ns, after_ns));
	look->amount = xasprintf("before %s, after %s, %s%s", diff_time(before_ns).text,
				 diff_time(after_ns).text, diff_verdict(&time).text,
				 tree->more_work[node] ? ", with more work" : "");
}

static void write_graph(const struct diff_input *input, bool embedded, FILE *out)
{
	const struct flame_legend_entry legend[] = {
		{ "gone", COLOR_SHRANK },
		{ "halved", tint(COLOR_SHRANK, 0.5) },
		{ "within the noise", COLOR_SAME },
		{ "doubled", tint(COLOR_GREW, 0.5) },
		{ "new", COLOR_GREW },
	};
	_cleanup_(diff_tree_deinit) struct diff_tree tree;
	_cleanup_free_ char *scale = diff_describe_scale(input->diff);
	_cleanup_free_ char *losses = diff_describe_losses(input->diff);
	_cleanup_free_ char *gaps = diff_describe_gaps(input->diff);
	_cleanup_free_ char *warning =
		xasprintf("%s%s%s", gaps ?: "", gaps && losses ? " " : "", losses ?: "");
	_cleanup_free_ char *verdict =
		embedded ? NULL : diff_describe_requests(&input->diff->requests);
	_cleanup_free_ char *title = xasprintf(
		"%s%s%s, before and after", verdict ?: "", verdict ? ". " : "",
		profile_title(diff_capture_with_tasks(input->diff), input->diff->options->kind));
	_cleanup_free_ char *subtitle = xasprintf(
		"A stack is as wide as the larger of its two times. %s", embedded ? "" : scale);

	diff_tree_init(&tree, input->diff);

	const struct flame_graph graph = {
		.tree = tree.tree,
		.title = title,
		.subtitle = subtitle,
		.warning = embedded || !*warning ? NULL : warning,
		.legend = legend,
		.legend_count = ARRAY_SIZE(legend),
		.inverted = embedded, /* a page is read from the top */
		.embedded = embedded,
		.look = look_of,
		.context = &tree,
	};

	flame_graph_write(&graph, out);
}

void diff_write_svg(const struct diff_input *input, FILE *out)
{
	write_graph(input, false, out);
}

void diff_write_embedded_svg(const struct diff_input *input, FILE *out)
{
	write_graph(input, true, out);
}
