/* What a report must know of virtual threads. */
#pragma once

#include "runtime/task_traits.h"

/* The reasons for which one is on no carrier. Captures hold them. */
#define JAVA_PARKED "parked"
#define JAVA_BLOCKED "blocked on monitor"
#define JAVA_WAITING "Object.wait"
#define JAVA_RUNNABLE "runnable"

extern const struct task_traits jvm_task_traits;
