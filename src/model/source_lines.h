/* Where in the program's own source a stack is. */
#pragma once

#include "model/model.h"

/* Raw text. `file` is NULL if no line is known. */
struct source_place {
	const char *function, *file;
	uint32_t line;
};

/* Maps a frame to its innermost line that is in no library. */
void source_lines_index(struct map *lines, const struct capture *capture);
/* The innermost frame that is the program's own, or else what model_function() gives. */
struct source_place source_place_of(const struct model *facts, uint32_t user_stack);
