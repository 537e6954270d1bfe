/* Text files that users give us. Each input is read both as folded stacks and as a preset. */
#include <zlib.h>

#include "fuzz.h"
#include "model/preset.h"
#include "profile/folded.h"
#include "render/export/flame_graph.h"

static void look(const void *context, uint32_t node, struct flame_look *out)
{
	(void)context;
	out->rgb = node;
}

static bool read_folded(const char *path, const struct folded_options *options)
{
	_cleanup_(folded_deinit) struct folded folded = {};

	if (!fuzz_succeeded(folded_read(path, options, &folded)))
		return false;
	flame_graph_write(&(struct flame_graph){ folded.tree, "title", .count_name = "samples",
						 .look = look },
			  fuzz_sink());
	return true;
}

static bool read_preset(const char *path)
{
	_cleanup_(rules_deinit) struct rules rules = {};

	if (!fuzz_succeeded(rules_load(&rules, NULL, &path, 1)))
		return false;
	for (int type = 0; type < RULE_TYPE_COUNT; type++) {
		rules_match(&rules, type, "pthread_mutex_lock");
		if (rules.of_type[type].count)
			rules_match(&rules, type, rules.of_type[type].items[0].pattern);
	}
	return true;
}

static bool run(const uint8_t *data, size_t size)
{
	const char *path = fuzz_file(data, size);
	const struct folded_options options = { .reverse = size & 1, .skip_bad_lines = size & 2 };
	bool drawn = read_folded(path, &options);

	return read_preset(path) || drawn;
}

static void add_seeds(fuzz_inputs *seeds)
{
	static const char folded[] =
		"main;take_[j];read 12\r\nmain;<a&b>;\xe6\xbc\xa2 0.5\n\nmain 3";
	static const char utf16[] = "\xff\xfe"
				    "a\0;\0\x3d\xd8\x00\xde \0"
				    "7\0\n";
	const char *path = fuzz_file("", 0);
	gzFile packed = gzopen(path, "w");

	gzputs(packed, folded);
	gzclose(packed);
	fuzz_add_files(seeds, "%s", path);
	fuzz_add_text(seeds, folded);
	fuzz_add(seeds, utf16, sizeof(utf16));
	fuzz_add_files(seeds, "presets/*.preset");
}

static const struct fuzz_target text = { "text", run, add_seeds };
REGISTER(fuzz_targets, text);
