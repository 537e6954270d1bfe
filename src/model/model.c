#include "model/model.h"

#include "base/pattern.h"
#include "model/task_runtime.h"
#include "model/user_stack.h"

uint32_t model_holder(const struct model *model, const struct capture_event *event)
{
	const struct capture_resource *child = &model->capture->resources.items[event->resource];

	if (event->holder || !(event->flags & EVENT_CLIPPED_END) || child->type != RESOURCE_CHILD)
		return event->holder;
	return map_value(&model->survivors, child->peer_pid);
}

const char *model_resource(const struct model *model, uint32_t event)
{
	uint32_t words = model->events[event].resource;

	return words ? intern_get(&model->words, words) : "";
}

const char *model_function(const struct model *model, uint32_t user_stack)
{
	const struct capture *capture = model->capture;
	uint32_t stack = model->user[user_stack].site;

	if (stack)
		return stack_leaf(capture, stack)->name;

	const char *parking = task_parking_frames(stack_leaf(capture, user_stack)->name);

	/* All of it is library code: take the last function before the means of waiting. */
	for (stack = user_stack; stack; stack = capture->stacks.items[stack].parent) {
		const struct capture_frame *frame = stack_leaf(capture, stack);

		if (!model->user[stack].kind && !frame_is_libc(frame) && frame_is_named(frame) &&
		    !(parking && pattern_list_matches(parking, frame->name)))
			return frame->name;
	}
	return stack_leaf(capture, user_stack)->name;
}
