#include "runtime/go/task_traits.h"

#include "base/cleanup.h"

#define FD_LOCK "internal/poll.(*fdMutex).rwlock"
#define FD_READS \
	"internal/poll.(*FD).readLock internal/poll.(*FD).Read* internal/poll.(*FD).RawRead"

/* Older versions of Go give one reason for all that is built on its semaphores. */
static const struct task_wait_rule waits[] = {
	{ "runnable", .class = { KIND_RUNQUEUE, OP_NONE, "goroutines that are ready to run" } },
	{ "preempted", .class = { KIND_RUNQUEUE, OP_NONE, "goroutines that are ready to run" } },
	{ "IO wait", .class = { .kind = KIND_NETWORK, OP_CONNECT },
	  .frames = { "net.(*netFD).connect" } },
	{ "IO wait", .class = { .kind = KIND_NETWORK, OP_ACCEPT },
	  .frames = { "net.(*netFD).accept" } },
	{ "IO wait", .class = { .kind = KIND_PIPE, OP_WRITE }, .frames = { "os.(*File).write" } },
	{ "IO wait", .class = { .kind = KIND_PIPE, OP_READ }, .frames = { "os.(*File).read" } },
	{ "IO wait", .class = { .kind = KIND_NETWORK, OP_WRITE },
	  .frames = { "internal/poll.(*pollDesc).waitWrite" } },
	{ "IO wait", .class = { .kind = KIND_NETWORK, OP_READ } },
	{ "sleep", .class = { .kind = KIND_SLEEP } },
	{ "chan send*", .class = { .kind = KIND_CHANNEL, OP_WRITE } },
	{ "chan receive*", .class = { .kind = KIND_CHANNEL, OP_READ } },
	{ "select*", .class = { .kind = KIND_CHANNEL } },
	{ "coroutine", .class = { .kind = KIND_CHANNEL, OP_READ } },
	{ "sync.Cond.Wait", .class = { .kind = KIND_CONDITION } },
	{ "s*", .class = { .kind = KIND_CONDITION }, .frames = { "sync.(*WaitGroup).Wait" } },
	/* Only one goroutine waits in a socket's read or accept. The others queue at its lock. */
	{ "s*", .class = { KIND_NETWORK, OP_ACCEPT, "a listener that several goroutines share" },
	  .frames = { FD_LOCK, "internal/poll.(*FD).Accept" }, .unless = "os.(*File).*" },
	{ "s*", .class = { KIND_NETWORK, OP_READ, "a socket that several goroutines read" },
	  .frames = { FD_LOCK, FD_READS }, .unless = "os.(*File).*" },
	{ "s*", .class = { .kind = KIND_LOCK, OP_RWLOCK }, .frames = { "sync.(*RWMutex).*" } },
	{ "s*", .class = { KIND_LOCK, OP_NONE, "lock of a file or socket" },
	  .frames = { "internal/poll.(*fdMutex).*" } },
	{ "semacquire", .class = { KIND_GC, OP_NONE, "start or end of a collection" },
	  .frames = { "runtime.gc* runtime.GC runtime.stopTheWorld*" } },
	{ "semacquire", .class = { .kind = KIND_LOCK } },
	{ "sync.*", .class = { .kind = KIND_LOCK } },
	{ "GC assist*", .class = { KIND_GC, OP_NONE, "assisting the collector" } },
	{ "*GC*", .class = { .kind = KIND_GC } },
	{ "garbage collection*", .class = { .kind = KIND_GC } },
	{ "stopping the world", .class = { .kind = KIND_GC } },
	{ "flushing proc caches", .class = { .kind = KIND_GC } },
};

const struct task_traits go_task_traits = {
	.runtime = "go*",
	.is_default = true,
	.noun = "goroutine",
	.plural = "goroutines",
	.title = "Goroutine waits",
	.waits = waits,
	.wait_count = ARRAY_SIZE(waits),
	.advice[KIND_RUNQUEUE] = ("more goroutines want to run than GOMAXPROCS and the CPUs allow: "
				  "do less work, or raise them"),
	.advice[KIND_CONDITION] = "speed up the goroutines that it waits for",
	.advice[KIND_GC] = "allocate less, or raise GOGC or GOMEMLIMIT",
	.park_frame = "runtime.gopark",
	.parking_frames = "runtime.* internal/* sync.*",
	.system_frames = "runtime.* internal/runtime/*",
	.main_frame = "runtime.main",
	.holder_doubt =
		"Go records no holder; this goroutine was in the same function, and not waiting",
	.unlock_frames = "sync.(*).Unlock sync.(*).RUnlock",
};
