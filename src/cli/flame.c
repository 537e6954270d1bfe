/* `wallprof flame`: a flame graph from anyone's folded stacks. */
#include <math.h>

#include "base/file/same_file.h"
#include "cli/common/output.h"
#include "command/command.h"
#include "profile/folded.h"
#include "render/export/flame_colors.h"
#include "render/export/flame_graph.h"
#include "render/message.h"

struct flame_options {
	struct flame_graph graph;
	struct folded_options folded;
	enum flame_palette palette;
	const char *output;
	const struct folded_change *changes; /* by node, in a differential graph */
};

static const char *palette_choice(unsigned int index)
{
	return index < PALETTE_COUNT ? palette_name(index) : NULL;
}

static void look_of(const void *context, uint32_t node, struct flame_look *look)
{
	/* The endings with which the stackcollapse scripts mark a frame. */
	static const struct {
		char ending[5];
		enum flame_palette palette;
		const char *meaning;
	} marks[] = {
		{ "_[k]", PALETTE_PURPLE, "kernel" },
		{ "_[j]", PALETTE_GREEN, "JIT-compiled" },
		{ "_[i]", PALETTE_AQUA, "inlined" },
		{ "_[w]", PALETTE_WAKEUP, "waker" },
	};
	enum flame_palette palette = ((const struct flame_options *)context)->palette;
	size_t size = sizeof(marks[0].ending) - 1;

	for (size_t i = 0; i < ARRAY_SIZE(marks) && look->length > size; i++) {
		if (strcmp(look->name + look->length - size, marks[i].ending) == 0) {
			look->length -= size;
			look->more = xstrdup(marks[i].meaning);
			palette = marks[i].palette;
			break;
		}
	}

	/* BCC puts "-" between user and kernel frames, and "--" before a waker's. */
	bool is_divider = strcmp(look->name, "-") == 0 || strcmp(look->name, "--") == 0;

	look->rgb = !node || is_divider ? COLOR_NEUTRAL
					: palette_color(palette, look->name, look->length);
}

static void look_of_change(const void *context, uint32_t node, struct flame_look *look)
{
	const struct flame_options *options = context;
	double before = options->changes[node].before, after = options->changes[node].after;
	_cleanup_free_ char *growth =
		before > 0 ? xasprintf("%+.1f%%", 100 * (after - before) / before) : xstrdup("new");

	look_of(context, node, look);
	look->rgb = color_mix(COLOR_SAME, after > before ? COLOR_GREW : COLOR_SHRANK,
			      fabs(after - before) / fmax(before, after));
	look->amount = xasprintf("before %.15g, after %.15g, %s", before, after, growth);
}

static void make_differential(struct flame_options *options, const struct folded *folded)
{
	static const struct flame_legend_entry legend[] = { { "shrank", COLOR_SHRANK },
							    { "same", COLOR_SAME },
							    { "grew", COLOR_GREW } };
	struct flame_graph *graph = &options->graph;

	if (!options->folded.counts)
		message_note("every line ends in two numbers, which are drawn as before and after; "
			     "if the first is part of a name, add --counts 1");
	options->changes = folded->changes.items;
	graph->look = look_of_change;
	graph->legend = legend;
	graph->legend_count = ARRAY_SIZE(legend);
	graph->subtitle = graph->subtitle ?: "A stack is as wide as the larger of its two counts.";
}

static struct error *draw_file(const char *path, struct flame_options *options)
{
	_cleanup_(folded_deinit) struct folded folded = {};
	_cleanup_(outfile_deinit) struct outfile file = {};

	if (same_file(path, options->output))
		return error_hint(error_usage("the graph would overwrite %s", path),
				  "give -o another name");
	TRY(output_check(options->output, "svg", false));
	TRY(folded_read(path, &options->folded, &folded));
	if (folded.skipped_lines)
		message_warning("skipped %zu bad line%s, from line %zu on", folded.skipped_lines,
				folded.skipped_lines == 1 ? "" : "s", folded.first_skipped_line);
	if (!options->folded.counts && folded.single_lines &&
	    folded.paired_lines > folded.single_lines)
		message_warning(
			"most lines end in two numbers, but line %zu has one, so the first is "
			"drawn as part of a name; for before and after, add --counts 2 "
			"--skip-bad-lines",
			folded.first_single_line);
	options->graph.tree = folded.tree;
	options->graph.look = look_of;
	options->graph.context = options;
	if (folded.changes.count)
		make_differential(options, &folded);
	TRY(output_open(&file, options->output));
	flame_graph_write(&options->graph, file.stream);
	return outfile_commit(&file);
}

static struct error *flame_main(struct command_line *line)
{
	struct flame_options options = {
		.graph = { .title = "Flame Graph", .count_name = "samples" },
	};
	struct flame_graph *graph = &options.graph;
	uint64_t counts = 0, width = 0;
	const char *path = NULL;
	const struct command_option rows[] = {
		{ ARGUMENT("FOLDED", "a file, or - for standard input"), .text = &path },
		{ OPTION('o', "output", "FILE", "write there"), .text = &options.output },
		{ OPTION(0, "title", "TEXT", "the heading"), .by_default = graph->title,
		  .text = &graph->title },
		{ OPTION(0, "subtitle", "TEXT", "a line below it"), .text = &graph->subtitle },
		{ OPTION(0, "color", "NAME", "the palette"), .choices = palette_choice,
		  .choice = &options.palette },
		{ OPTION(0, "colors", "NAME", "as flamegraph.pl spells it"),
		  .choices = palette_choice, .choice = &options.palette },
		{ OPTION(0, "countname", "TEXT", "what the counts are"),
		  .by_default = graph->count_name, .text = &graph->count_name },
		{ OPTION(0, "counts", "N", "1 or 2 on a line"),
		  .by_default = "2 if every line ends in two numbers", .number = &counts, .min = 1,
		  .max = 2 },
		{ OPTION(0, "width", "PIXELS", "of the graph"), .by_default = "that of the window",
		  .number = &width, .min = FLAME_MIN_WIDTH, .max = UINT16_MAX },
		{ OPTION(0, "inverted", NULL, "put the root at the top"),
		  .flag = &graph->inverted },
		{ OPTION(0, "reverse", NULL, "merge stacks from their leaves"),
		  .flag = &options.folded.reverse },
		{ OPTION(0, "skip-bad-lines", NULL,
			 "warn of lines that have no count, instead of stopping"),
		  .flag = &options.folded.skip_bad_lines },
		{},
	};

	line->stray_hint = "flame takes one file of folded stacks, or -";
	TRY(options_parse(line, rows));
	/* Like flamegraph.pl, it may stand at the end of a pipe with no argument. */
	if (!path && isatty(STDIN_FILENO))
		return error_hint(error_usage("%s", line->stray_hint),
				  "see `wallprof flame --help`");
	options.folded.counts = counts;
	graph->width = width;
	return draw_file(path ?: "-", &options);
}

_Static_assert(FOLDED_MAX_LINE_BYTES == 4 << 20 && FOLDED_MAX_DEPTH == 8192, "mend the help below");
REGISTER_COMMAND(
	flame, "draw anyone's folded stacks as a flame graph",
	.about = "Draws folded stacks, 'root;...;leaf COUNT' on each line, as an SVG flame\n"
		 "graph. Two counts on every line, as from difffolded.pl, give a differential\n"
		 "graph. A line may have up to 4 MiB and 8192 frames.\n",
	.examples = "  wallprof flame out.folded -o out.svg\n"
		    "  offcputime -df 30 | wallprof flame --color io --countname us > io.svg\n");
