#include "capture/capture.h"

void capture_destroy(struct capture *capture)
{
#define FREE_TABLE(constant, name, type) vec_deinit(&capture->name);
	CAPTURE_TABLES(FREE_TABLE)
	vec_deinit(&capture->request_order);
	vec_deinit(&capture->detail);
	intern_deinit(&capture->text);
	free(capture);
}

uint32_t capture_append(struct capture *capture, enum capture_table table,
			const union capture_row *row)
{
	switch (table) {
#define APPEND_CASE(constant, name, type)            \
	case constant:                               \
		vec_push(&capture->name, row->name); \
		return capture->name.count - 1;
		CAPTURE_TABLES(APPEND_CASE)
	default:
		return 0;
	}
}

bool capture_has_detail(const struct capture *capture, uint64_t from_ns, uint64_t to_ns)
{
	size_t begun = vec_upper_bound(&capture->detail, from_ns, from_ns);

	return !capture->slice_stride || (begun && to_ns < capture->detail.items[begun - 1].to_ns);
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
