/* Finds the runtime that a capture's tasks belong to. */
#pragma once

#include "capture/capture.h"
#include "runtime/task_traits.h"

/* Those of the thread's process. */
const struct task_traits *task_traits_of(const struct capture *capture, uint32_t thread);
/* For words about all of a capture's tasks: those of several runtimes are just "tasks". */
const struct task_traits *task_traits_of_all(const struct capture *capture);
/* If `leaf` is where some runtime parks a task: the patterns of the frames that do so; or NULL. */
const char *task_parking_frames(const char *leaf);
