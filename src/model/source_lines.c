#include "model/source_lines.h"

#include "base/pattern.h"
#include "model/user_stack.h"

/* Where compilers and package managers keep the code of others. */
static const char library_files[] =
	"/usr/bin/* /usr/lib* /usr/include/* /usr/local/lib* /usr/local/go/* /usr/share/go* "
	"*/lib/python* "
	"*-packages/* */node_modules/* node:* */vendor/* */pkg/mod/* */gems/* */.cargo/* /rustc/* "
	"<*";

void source_lines_index(struct map *lines, const struct capture *capture)
{
	for (size_t id = capture->lines.count; id-- > 1;) {
		const struct capture_line *line = &capture->lines.items[id];

		if (*line->file && !pattern_list_matches(library_files, line->file))
			map_insert(lines, line->frame)->value = id;
	}
}

struct source_place source_place_of(const struct model *facts, uint32_t user_stack)
{
	const struct capture *capture = facts->capture;

	for (uint32_t stack = facts->user[user_stack].site; stack;
	     stack = capture->stacks.items[stack].parent) {
		const struct capture_line *line = &capture->lines.items[map_value(
			&facts->lines, capture->stacks.items[stack].frame)];

		if (line->frame && facts->user[stack].own)
			return (struct source_place){ *line->function
							      ? line->function
							      : stack_leaf(capture, stack)->name,
						      line->file, line->line };
	}
	return (struct source_place){ .function = model_function(facts, user_stack) };
}
