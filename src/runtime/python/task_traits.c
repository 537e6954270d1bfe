#include "runtime/python/task_traits.h"

#include "base/cleanup.h"

static const struct task_wait_rule waits[] = {
	{ "ready", .class = { KIND_RUNQUEUE, OP_NONE, "tasks that wait for their event loop" } },
	{ "await read", .class = { .kind = KIND_NETWORK, OP_READ } },
	{ "await write", .class = { .kind = KIND_NETWORK, OP_WRITE } },
	{ "await sleep", .class = { .kind = KIND_SLEEP } },
	{ "await lock", .class = { .kind = KIND_LOCK } },
	{ "await semaphore", .class = { .kind = KIND_LOCK, OP_SEMAPHORE } },
	{ "await", .class = { .kind = KIND_CONDITION } },
};

const struct task_traits python_task_traits = {
	.runtime = "python*",
	.noun = "task",
	.plural = "tasks",
	.title = "Task waits",
	.waits = waits,
	.wait_count = ARRAY_SIZE(waits),
	.advice[KIND_RUNQUEUE] = "do less on the event loop's thread, or run more processes",
	.advice[KIND_CONDITION] = "speed up the tasks that it waits for",
	.holder_doubt =
		"asyncio records no holder; this task was in the same function, and not waiting",
};
