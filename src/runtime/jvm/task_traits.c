#include "runtime/jvm/task_traits.h"

#include "base/cleanup.h"

#define POLLER "sun.nio.ch.Poller.poll*"

/* The preset tells the locks of java.util.concurrent from its conditions. */
static const struct task_wait_rule waits[] = {
	{ JAVA_RUNNABLE,
	  .class = { KIND_RUNQUEUE, OP_NONE, "virtual threads that wait for a carrier" } },
	{ JAVA_BLOCKED, .class = { KIND_LOCK, OP_NONE, "Java monitor" } },
	{ JAVA_WAITING, .class = { KIND_CONDITION, OP_NONE, "Object.wait" } },
	{ JAVA_PARKED, .class = { .kind = KIND_SLEEP },
	  .frames = { "java.lang.VirtualThread.sleepNanos" } },
	{ JAVA_PARKED, .class = { .kind = KIND_NETWORK, OP_ACCEPT },
	  .frames = { POLLER, "sun.nio.ch.*.accept" } },
	{ JAVA_PARKED, .class = { .kind = KIND_NETWORK, OP_CONNECT },
	  .frames = { POLLER, "sun.nio.ch.*onnect" } },
	{ JAVA_PARKED, .class = { .kind = KIND_NETWORK, OP_WRITE },
	  .frames = { POLLER, "sun.nio.ch.*.write sun.nio.ch.*Write* sun.nio.ch.*.send" } },
	{ JAVA_PARKED, .class = { .kind = KIND_NETWORK, OP_READ }, .frames = { POLLER } },
	{ JAVA_PARKED, .class = { KIND_CONDITION, OP_NONE, "LockSupport.park" } },
};

const struct task_traits jvm_task_traits = {
	.runtime = "java*",
	.noun = "virtual thread",
	.plural = "virtual threads",
	.title = "Waits of virtual threads",
	.waits = waits,
	.wait_count = ARRAY_SIZE(waits),
	.advice[KIND_RUNQUEUE] = ("every carrier thread is busy or pinned: see their findings, or "
				  "raise jdk.virtualThreadScheduler.parallelism"),
	.advice[KIND_CONDITION] = "speed up the threads that it waits for",
	.park_frame = "jdk.internal.vm.Continuation.yield0",
	.parking_frames =
		"jdk.internal.* java.lang.VirtualThread.* java.lang.System$* *.LockSupport.*",
	.holder_doubt = "the holder was not read; this virtual thread was in the same function, "
			"and not waiting",
};
