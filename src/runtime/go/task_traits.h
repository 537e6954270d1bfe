/* What the waits and frames of goroutines mean. */
#pragma once

#include "runtime/task_traits.h"

extern const struct task_traits go_task_traits;
