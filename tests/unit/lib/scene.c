#include "unit/lib/scene.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "diagnose/judge/judge.h"

void scene_init(struct scene *scene)
{
	*scene = (struct scene){ .builder = builder_create(NULL, NS_PER_S) };

	uint32_t process = builder_process(scene->builder, 100, "app");

	for (uint32_t tid = 101; tid <= 104; tid++)
		builder_thread(scene->builder, process, tid, "app");
}

void scene_deinit(struct scene *scene)
{
	findings_destroy(scene->findings);
	view_destroy(scene->view);
	capture_destroy(scene->capture);
}

uint32_t scene_add(struct scene *scene, struct wait wait)
{
	struct builder *builder = scene->builder;
	struct capture_event event = wait.event;

	event.state = STATE_BLOCKED;
	event.thread = event.thread ?: 1;
	event.duration_ns = event.duration_ns ?: 100 * MS;
	event.call = wait.call ? builder_call(builder, wait.call) : 0;
	event.user_stack = builder_stack(builder, wait.stack ?: "main;work");
	event.kernel_stack = builder_kernel_stack(builder, wait.kernel ?: "");
	event.waker_kernel_stack = builder_kernel_stack(builder, wait.waker_kernel ?: "");
	event.resource = wait.resource.type ? builder_resource(builder, wait.resource) : 0;
	event.wake_source = event.waker ? WAKE_THREAD : event.wake_source;
	return builder_event(builder, event);
}

static bool is_wanted(const struct view *view, uint32_t event, const void *context)
{
	const struct scene *scene = context;

	return scene->with_tasks || !is_of_task(view, event);
}

const struct finding *scene_diagnose(struct scene *scene)
{
	scene->capture = builder_finish(scene->builder);
	assert_null(view_create(scene->capture, &scene->options, &scene->view));
	scene->findings = findings_create(scene->view, is_wanted, scene);
	return scene->findings->ranked.items;
}

struct wait lock_wait(const char *name, struct capture_event event)
{
	return (struct wait){ "futex", MUTEX, .resource = { .type = RESOURCE_FUTEX, .name = name },
			      .event = event };
}
