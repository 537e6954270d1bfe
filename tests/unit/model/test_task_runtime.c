/* A runtime that only this file knows gets its own kinds, advice and words. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "model/task_runtime.h"
#include "runtime/runtime.h"
#include "unit/lib/scene.h"

static const struct task_wait_rule fiber_waits[] = {
	{ "sleep", .class = { .kind = KIND_LOCK } },
};

static const struct task_traits fibers = {
	.runtime = "toy*",
	.noun = "fiber",
	.waits = fiber_waits,
	.wait_count = ARRAY_SIZE(fiber_waits),
	.advice[KIND_LOCK] = "yield less",
};

static const struct runtime toy_runtime = { .tasks = &fibers };
REGISTER_RUNTIME(toy_runtime);

static uint32_t add_task(struct scene *scene, uint32_t pid, const char *runtime, const char *reason)
{
	uint32_t process = capture_add(
		scene->builder->writer, TABLE_PROCESSES,
		&(struct capture_process){ .pid = pid, .comm = "app", .runtime = runtime });
	uint32_t thread = builder_thread(scene->builder, process, pid, "app");

	scene->with_tasks = true;
	return scene_add(
		scene, (struct wait){ reason, .event = { .thread = thread, .flags = EVENT_TASK } });
}

static void test_one_reason_means_what_each_runtime_says(void **state)
{
	(void)state;
	SCENE(scene);
	uint32_t fiber = add_task(&scene, 200, "toy2", "sleep");
	uint32_t goroutine = add_task(&scene, 300, "go1.22", "sleep");
	uint32_t unlisted = add_task(&scene, 400, "toy2", "chan send");

	scene_diagnose(&scene);
	assert_int_equal(scene.view->model->events[fiber].kind, KIND_LOCK);
	assert_int_equal(scene.view->model->events[goroutine].kind, KIND_SLEEP);
	assert_int_equal(scene.view->model->events[unlisted].kind, KIND_OTHER);
	assert_string_equal(task_traits_of_all(scene.capture)->noun, "task");
}

static void test_advice_and_noun_come_from_the_runtime(void **state)
{
	(void)state;
	SCENE(scene);

	add_task(&scene, 200, "toy2", "sleep");
	assert_string_equal(scene_diagnose(&scene)->advice, "yield less");
	assert_string_equal(task_traits_of_all(scene.capture)->noun, "fiber");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_one_reason_means_what_each_runtime_says),
		cmocka_unit_test(test_advice_and_noun_come_from_the_runtime),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
