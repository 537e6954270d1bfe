#include "unwind/jit_frames.h"

#define MAX_FUNCTIONS 200000

struct jit_function {
	struct frame frame; /* first, so that it leads back here */
	struct jit_name name;
};

static const struct jit_function unnamed = {
	.frame = { .name = "[jit]", .module = "[jit]", .build_id = "", .kind = FRAME_JIT },
};

struct jit_name jit_name_parse(const char *raw, struct arena *arena)
{
	char *text = arena_strdup(arena, raw);
	struct jit_name name = { .function = text };

	registry_for_each(source, jit_sources)
		if ((*source)->parse_name && (*source)->parse_name(text, arena, &name))
			break;
	return name;
}

uint32_t jit_frames_add(struct jit_frames *frames, const char *raw)
{
	if (!raw || frames->functions.count == MAX_FUNCTIONS)
		return 0;

	uint32_t number = intern_text(&frames->raw_names, raw);

	if (number <= frames->functions.count)
		return number;

	struct jit_function *function = arena_alloc(&frames->arena, sizeof(*function));

	*function = unnamed;
	function->name = jit_name_parse(raw, &frames->arena);
	function->frame.name = function->name.function;
	if (function->name.file && *basename(function->name.file))
		function->frame.module = basename(function->name.file);
	vec_push(&frames->functions, function);
	return number;
}

uint32_t jit_frames_add_line(struct jit_frames *frames, const struct jit_name *name,
			     const char *module)
{
	/* No raw name has a line break. */
	_cleanup_free_ char *key =
		xasprintf("%s\n%s\n%u", name->function, name->file ?: module, name->line);

	if (frames->functions.count == MAX_FUNCTIONS)
		return intern_find(&frames->raw_names, key, strlen(key));

	uint32_t number = intern_text(&frames->raw_names, key);

	if (number <= frames->functions.count)
		return number;

	struct jit_function *function = arena_alloc(&frames->arena, sizeof(*function));

	*function = unnamed;
	function->name =
		(struct jit_name){ arena_strdup(&frames->arena, name->function),
				   name->file ? arena_strdup(&frames->arena, name->file) : NULL,
				   name->line };
	function->frame.name = function->name.function;
	function->frame.module = arena_strdup(&frames->arena, module);
	function->frame.address = name->line;
	vec_push(&frames->functions, function);
	return number;
}

const struct frame *jit_frames_get(const struct jit_frames *frames, uint32_t number)
{
	return number ? &frames->functions.items[number - 1]->frame : &unnamed.frame;
}

void jit_frames_deinit(struct jit_frames *frames)
{
	intern_deinit(&frames->raw_names);
	vec_deinit(&frames->functions);
	arena_deinit(&frames->arena);
	*frames = (struct jit_frames){};
}

size_t jit_source_line(const struct frame *frame, struct source_line *line)
{
	const struct jit_name *name = &((const struct jit_function *)frame)->name;

	*line = (struct source_line){ frame->name, name->file, name->line };
	return name->file != NULL;
}
