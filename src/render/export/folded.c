/* --format folded: "comm;root;...;leaf MICROSECONDS", one line a stack. */
#include <inttypes.h>

#include "base/escape.h"
#include "base/units.h"
#include "profile/tree.h"
#include "render/format.h"

/*
 * flamegraph.pl takes a number at the end of the last name for the first count of a differential
 * file. Returns the space before such a number, or NULL.
 */
static const char *space_before_number(const char *name)
{
	const char *space = strrchr(name, ' ');

	return space && space[1] && !space[1 + strspn(space + 1, "0123456789.")] ? space : NULL;
}

static const char *folded_name(struct arena *arena, const char *raw)
{
	_cleanup_free_ char *name = escape_copy(raw, ESCAPE_FOLDED);
	const char *space = space_before_number(name);

	if (space)
		return arena_printf(arena, "%.*s\\x20%s", (int)(space - name), name, space + 1);
	return arena_strdup(arena, name);
}

static void write_tree(const struct profile_tree *tree, FILE *out)
{
	_cleanup_(arena_deinit) struct arena arena = {};
	_cleanup_vec_ tree_boxes boxes = profile_tree_layout(tree, 0);
	_cleanup_free_ const char **names = xcalloc(intern_count(&tree->names) + 1, sizeof(*names));
	_cleanup_vec_ VEC(const char *) path = {};
	uint64_t sum_ns = 0, written_us = 0;

	for (uint32_t name = 1; name <= intern_count(&tree->names); name++)
		names[name] = folded_name(&arena, intern_get(&tree->names, name));
	vec_for_each(box, &boxes) {
		const struct tree_node *node = &tree->nodes.items[box->node];

		path.count = box->depth;
		vec_push(&path, names[node->name]);

		/* Rounding the running sum, not each line, keeps every subtree's total. */
		sum_ns += (uint64_t)node->self;

		uint64_t line_us = (sum_ns + NS_PER_US / 2) / NS_PER_US - written_us;

		if (!line_us)
			continue;
		written_us += line_us;
		for (size_t i = 1; i < path.count; i++) {
			fputs(path.items[i], out);
			fputc(i + 1 < path.count ? ';' : ' ', out);
		}
		fprintf(out, "%" PRIu64 "\n", line_us);
	}
}

static struct error *write_folded(const struct render_input *input, FILE *out)
{
	_cleanup_(profile_destroyp) struct profile *profile =
		profile_create(input->view, input->kind);
	_cleanup_(profile_tree_destroyp) struct profile_tree *tree = profile_tree_of(profile, NULL);

	write_tree(tree, out);
	return NULL;
}

static const struct format folded = {
	.name = "folded",
	.endings = { ".folded", ".collapsed" },
	.write = write_folded,
};
REGISTER(formats, folded);
