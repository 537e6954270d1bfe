/* The page's tables `stacks`, `frames` and `lines`, with only the rows that it needs. */
#pragma once

#include "profile/source.h"
#include "render/html/data.h"

struct html_stacks {
	const struct capture *capture;
	struct html_data *data;
	struct html_table *stacks, *frames, *lines;
	struct source_index sources;
	uint32_t *stack_rows, *frame_rows; /* by the capture's id; 0 until written */
	uint32_t next_stack_row;
	struct map marker_rows; /* by html_text() */
};

void html_stacks_init(struct html_stacks *stacks, const struct capture *capture,
		      struct html_data *data);
void html_stacks_deinit(struct html_stacks *stacks);

/* The page's row for a stack of the capture; 0 for 0. */
uint32_t html_stack(struct html_stacks *stacks, uint32_t stack);
/* The page's row for a frame that is no code, such as a thread's name; 0 for NULL. */
uint32_t html_marker(struct html_stacks *stacks, const char *raw);
