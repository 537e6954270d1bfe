/* `wallprof flame`: a flame graph from anyone's folded stacks. */
#include <math.h>

#include "base/command.h"
#include "base/file/same_file.h"
#include "base/units.h"
#include "cli/output.h"
#include "profile/folded.h"
#include "render/export/flame_colors.h"
#include "render/export/flame_graph.h"
#include "render/message.h"

enum {
	OPTION_TITLE = 0x100,
	OPTION_SUBTITLE,
	OPTION_COLOR,
	OPTION_COUNT_NAME,
	OPTION_COUNTS,
	OPTION_WIDTH,
	OPTION_INVERTED,
	OPTION_REVERSE,
	OPTION_SKIP_BAD_LINES,
};

static const struct option long_options[] = {
	{ "title", required_argument, NULL, OPTION_TITLE },
	{ "subtitle", required_argument, NULL, OPTION_SUBTITLE },
	{ "color", required_argument, NULL, OPTION_COLOR },
	{ "colors", required_argument, NULL, OPTION_COLOR },
	{ "countname", required_argument, NULL, OPTION_COUNT_NAME },
	{ "counts", required_argument, NULL, OPTION_COUNTS },
	{ "width", required_argument, NULL, OPTION_WIDTH },
	{ "inverted", no_argument, NULL, OPTION_INVERTED },
	{ "reverse", no_argument, NULL, OPTION_REVERSE },
	{ "skip-bad-lines", no_argument, NULL, OPTION_SKIP_BAD_LINES },
	{ "output", required_argument, NULL, 'o' },
	{ "help", no_argument, NULL, 'h' },
	{},
};

#define PALETTE_NAMES "hot, io, wakeup, mem, red, green, blue, aqua, yellow, purple, orange"

struct flame_options {
	struct flame_graph graph;
	struct folded_options folded;
	enum flame_palette palette;
	const char *output;
	const struct folded_change *changes; /* by node, in a differential graph */
};

static void print_help(void)
{
	printf("usage: wallprof flame FOLDED|- [OPTION]...\n"
	       "\n"
	       "Draws folded stacks, 'root;...;leaf COUNT' on each line, as an SVG flame graph.\n"
	       "Two counts on every line, as from difffolded.pl, give a differential graph.\n"
	       "A line may have up to %s and %d frames.\n"
	       "\n"
	       "  -o OUT             write to a file\n"
	       "  --title TEXT       (default: Flame Graph)\n"
	       "  --subtitle TEXT\n"
	       "  --color NAME       " PALETTE_NAMES "\n"
	       "  --countname TEXT   what the counts are (default: samples)\n"
	       "  --counts N         1 or 2 on a line (default: 2 if every line ends in two "
	       "numbers)\n"
	       "  --width PIXELS     (default: that of the window)\n"
	       "  --inverted         put the root at the top\n"
	       "  --reverse          merge stacks from their leaves\n"
	       "  --skip-bad-lines   warn of lines that have no count, instead of stopping\n"
	       "\n"
	       "examples:\n"
	       "  wallprof flame out.folded -o out.svg\n"
	       "  offcputime -df -p 4121 30 | wallprof flame - --color io --countname us > "
	       "io.svg\n",
	       format_size(FOLDED_MAX_LINE_BYTES).text, FOLDED_MAX_DEPTH);
}

static struct error *parse_palette(const char *name, enum flame_palette *out)
{
	for (*out = 0; *out < PALETTE_COUNT; ++*out)
		if (strcasecmp(palette_name(*out), name) == 0)
			return NULL;
	return error_hint(error_usage("--color: unknown palette '%s'", name),
			  "choose from " PALETTE_NAMES);
}

static struct error *parse_option(struct flame_options *options, int option, char **argv)
{
	uint64_t number;

	switch (option) {
	case OPTION_TITLE:
		options->graph.title = optarg;
		return NULL;
	case OPTION_SUBTITLE:
		options->graph.subtitle = optarg;
		return NULL;
	case OPTION_COLOR:
		return parse_palette(optarg, &options->palette);
	case OPTION_COUNT_NAME:
		options->graph.count_name = optarg;
		return NULL;
	case OPTION_COUNTS:
		TRY(parse_number("--counts", optarg, 1, 2, &number));
		options->folded.counts = number;
		return NULL;
	case OPTION_WIDTH:
		TRY(parse_number("--width", optarg, FLAME_MIN_WIDTH, UINT16_MAX, &number));
		options->graph.width = number;
		return NULL;
	case OPTION_INVERTED:
		options->graph.inverted = true;
		return NULL;
	case OPTION_REVERSE:
		options->folded.reverse = true;
		return NULL;
	case OPTION_SKIP_BAD_LINES:
		options->folded.skip_bad_lines = true;
		return NULL;
	case 'o':
		options->output = optarg;
		return NULL;
	default:
		return command_bad_option("flame", option, argv);
	}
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

static struct error *run_flame(int argc, char **argv, int *status)
{
	struct flame_options options = {
		.graph = { .title = "Flame Graph", .count_name = "samples" },
	};

	(void)status;
	for (int option; (option = getopt_long(argc, argv, ":ho:", long_options, NULL)) != -1;) {
		if (option == 'h') {
			print_help();
			return NULL;
		}
		TRY(parse_option(&options, option, argv));
	}
	/* Like flamegraph.pl, it may stand at the end of a pipe with no argument. */
	if (argc - optind > 1 || (argc == optind && isatty(STDIN_FILENO)))
		return error_hint(error_usage("flame takes one file of folded stacks, or -"),
				  "see `wallprof flame --help`");
	return draw_file(argc == optind ? "-" : argv[optind], &options);
}

static const struct command flame_command = {
	.name = "flame",
	.summary = "draw anyone's folded stacks as a flame graph",
	.run = run_flame,
};
REGISTER(commands, flame_command);
