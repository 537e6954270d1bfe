/* What the waits of asyncio's tasks mean. */
#pragma once

#include "runtime/task_traits.h"

extern const struct task_traits python_task_traits;
