#include "capture/capture.h"

void capture_destroy(struct capture *capture)
{
#define FREE_TABLE(constant, name, type) vec_deinit(&capture->name);
	CAPTURE_TABLES(FREE_TABLE)
	vec_deinit(&capture->request_order);
	intern_deinit(&capture->text);
	free(capture);
}

size_t capture_stack_frames(const struct capture *capture, uint32_t stack,
			    uint32_t frames[CAPTURE_MAX_DEPTH])
{
	const struct capture_stack *nodes = capture->stacks.items;
	size_t depth = 0;

	for (uint32_t node = stack; node; node = nodes[node].parent)
		depth++;
	for (size_t i = depth; i; stack = nodes[stack].parent)
		frames[--i] = nodes[stack].frame;
	return depth;
}

uint64_t capture_highest_threshold_ns(const struct capture *capture)
{
	uint64_t highest_ns = 0;

	vec_for_each(row, &capture->thresholds)
		highest_ns = row->threshold_ns > highest_ns ? row->threshold_ns : highest_ns;
	return highest_ns;
}
