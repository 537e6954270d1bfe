#include "render/html/stacks.h"

static uint32_t frame_row(struct html_stacks *stacks, uint32_t id)
{
	if (stacks->frame_rows[id])
		return stacks->frame_rows[id];

	struct html_data *data = stacks->data;
	const struct capture_frame *frame = &stacks->capture->frames.items[id];
	uint32_t row = html_row(stacks->frames, html_text(data, frame->name),
				html_text(data, frame->module), frame->kind);

	for (uint32_t at = stacks->sources.first[id]; at; at = stacks->sources.next[at]) {
		const struct capture_line *line = &stacks->capture->lines.items[at];

		html_row(stacks->lines, row, html_text(data, line->function),
			 html_text(data, line->file), line->line);
	}
	return stacks->frame_rows[id] = row;
}

void html_stacks_init(struct html_stacks *stacks, const struct capture *capture,
		      struct html_data *data)
{
	*stacks = (struct html_stacks){
		.capture = capture,
		.data = data,
		.stacks = html_table(data, "stacks", "parentDistance frame"),
		.frames = html_table(data, "frames", "name module kind"),
		.lines = html_table(data, "lines", "frame name file line"),
		.stack_rows = xcalloc(capture->stacks.count, sizeof(uint32_t)),
		.frame_rows = xcalloc(capture->frames.count, sizeof(uint32_t)),
		.next_stack_row = 1,
	};
	source_index_init(&stacks->sources, capture);
	html_row(stacks->stacks, 0, 0);
	html_row(stacks->frames, 0, 0, FRAME_MARKER);

	/* The stacks of findings are bare names, and these tell where the kernel's part begins. */
	for (uint32_t id = 1; id < capture->frames.count; id++)
		if (capture->frames.items[id].kind == FRAME_KERNEL)
			frame_row(stacks, id);
}

void html_stacks_deinit(struct html_stacks *stacks)
{
	source_index_deinit(&stacks->sources);
	free(stacks->stack_rows);
	free(stacks->frame_rows);
	map_deinit(&stacks->marker_rows);
}

uint32_t html_stack(struct html_stacks *stacks, uint32_t stack)
{
	const struct capture_stack *nodes = stacks->capture->stacks.items;
	uint32_t unwritten[CAPTURE_MAX_DEPTH];
	size_t count = 0;

	for (uint32_t id = stack; id && !stacks->stack_rows[id]; id = nodes[id].parent)
		unwritten[count++] = id;
	while (count) {
		uint32_t id = unwritten[--count], row = stacks->next_stack_row++;
		uint32_t frame = frame_row(stacks, nodes[id].frame);

		html_row(stacks->stacks, row - stacks->stack_rows[nodes[id].parent], frame);
		stacks->stack_rows[id] = row;
	}
	return stacks->stack_rows[stack];
}

uint32_t html_marker(struct html_stacks *stacks, const char *raw)
{
	if (!raw)
		return 0;

	uint32_t name = html_text(stacks->data, raw);
	struct map_entry *known = map_insert(&stacks->marker_rows, name);

	if (!known->value)
		known->value = html_row(stacks->frames, name, 0, FRAME_MARKER);
	return known->value;
}
