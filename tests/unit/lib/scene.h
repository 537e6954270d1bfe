/* A small capture that a test of the analysis fills with waits, and then has diagnosed. */
#pragma once

#include "diagnose/findings.h"
#include "unit/lib/capture_builder.h"

#define MS NS_PER_MS
#define MUTEX "main;take;libc.so.6`pthread_mutex_lock"
#define SEM_WAIT ";libc.so.6`sem_wait"

/* One second of a process with the threads 1 to 4. */
struct scene {
	struct builder *builder;
	struct view_options options;
	bool with_tasks; /* in the findings */
	struct capture *capture;
	struct view *view;
	struct findings *findings;
};

struct wait {
	const char *call, *stack, *kernel, *waker_kernel;
	struct capture_resource resource;
	struct capture_event event; /* by default: all of thread 1's first 100 ms */
};

void scene_init(struct scene *scene);
void scene_deinit(struct scene *scene);

#define SCENE(name)                                \
	_cleanup_(scene_deinit) struct scene name; \
	scene_init(&(name))

/* Returns the event's id. */
uint32_t scene_add(struct scene *scene, struct wait wait);
/* Ends the building. Returns the findings in their rank. */
const struct finding *scene_diagnose(struct scene *scene);

struct wait lock_wait(const char *name, struct capture_event event);
