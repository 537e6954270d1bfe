/* The forms are those of runtime/objectMonitor.hpp, runtime/lockStack.hpp and threadSMR.hpp. */
#include "runtime/jvm/locks.h"

#include "base/units.h"

/* All sleeping threads are looked at in one go, for which one list must do. */
#define THREADS_TRUSTED_NS (50 * NS_PER_MS)

enum {
	MAX_THREADS = 1 << 16,
	LOCK_STACK_ITEMS_MAX = 8,
	/* It was locked without contention, and so only its holder has a note of it. */
	ANONYMOUS_OWNER = 1,
};

static void add_thread(struct java_locks *locks, pid_t tid, uint64_t address)
{
	const struct hotspot_layout *layout = locks->layout;
	uint64_t os_thread = hotspot_peek(layout, tid, address, THREAD_OS_THREAD, 8);

	*vec_add(&locks->threads) = (struct java_thread){
		.address = address,
		.stack_top = hotspot_peek(layout, tid, address, THREAD_STACK_BASE, 8),
		.stack_size = hotspot_peek(layout, tid, address, THREAD_STACK_SIZE, 8),
		.owner_id = hotspot_peek(layout, tid, address, THREAD_OWNER_ID, 8),
		.tid = hotspot_peek(layout, tid, os_thread, OS_THREAD_ID, 4),
	};
}

/* Older versions link their threads, and newer ones have an array of them. */
static void read_threads(struct java_locks *locks, pid_t tid)
{
	const struct hotspot_layout *layout = locks->layout;
	uint64_t list = hotspot_peek(layout, tid, 0, THREAD_LIST, 8);
	uint64_t items = hotspot_peek(layout, tid, list, THREAD_LIST_ITEMS, 8);
	uint64_t count = hotspot_peek(layout, tid, list, THREAD_LIST_LENGTH, 4);
	uint64_t thread =
		count ? memory_peek(tid, items, 8) : hotspot_peek(layout, tid, 0, FIRST_THREAD, 8);

	locks->threads.count = 0;
	for (size_t next = 1; thread && next <= MAX_THREADS; next++) {
		add_thread(locks, tid, thread);
		if (count)
			thread = next < count ? memory_peek(tid, items + 8 * next, 8) : 0;
		else
			thread = hotspot_peek(layout, tid, thread, THREAD_NEXT, 8);
	}
}

/* The top of a lock stack is counted in bytes from the start of its thread. */
static bool has_locked(const struct hotspot_layout *layout, pid_t tid, uint64_t thread,
		       uint64_t object)
{
	uint64_t stack = layout->fields[THREAD_LOCK_STACK], items[LOCK_STACK_ITEMS_MAX];
	uint64_t bottom = stack + layout->fields[LOCK_STACK_ITEMS];
	uint64_t size = hotspot_peek(layout, tid, thread + stack, LOCK_STACK_TOP, 4) - bottom;

	if (!size || size > sizeof(items) || memory_read(tid, thread + bottom, items, size) != size)
		return false;
	for (size_t i = 0; i < size / sizeof(*items); i++)
		if (items[i] == object)
			return true;
	return false;
}

/* An owner is a thread's id from Java 24 on. Before, it is the thread, or a place in its stack. */
static uint32_t monitor_holder(const struct java_locks *locks, pid_t tid, uint64_t monitor)
{
	const struct hotspot_layout *layout = locks->layout;
	uint64_t owner = hotspot_peek(layout, tid, monitor, MONITOR_OWNER, 8), object = 0;

	if (owner == ANONYMOUS_OWNER) {
		owner = hotspot_peek(layout, tid, monitor, MONITOR_STACK_LOCKER, 8);
		object = memory_peek(tid, hotspot_peek(layout, tid, monitor, MONITOR_OBJECT, 8), 8);
	}
	vec_for_each(thread, &locks->threads) {
		if (owner ? owner == thread->owner_id || owner == thread->address ||
				    thread->stack_top - owner - 1 < thread->stack_size
			  : object && has_locked(layout, tid, thread->address, object))
			return thread->tid;
	}
	return 0;
}

/* The owner and its native thread must point to each other, which a stale object will not do. */
static uint32_t synchronizer_holder(struct java_locks *locks, pid_t tid, uint64_t waiter)
{
	struct java_objects *objects = &locks->objects;
	uint64_t lock = java_object_field(
		objects, tid, java_object_of_thread(locks->layout, tid, waiter), JAVA_PARK_BLOCKER);
	uint64_t owner = java_object_field(objects, tid, lock, JAVA_LOCK_OWNER);
	uint64_t native = java_object_field(objects, tid, owner, JAVA_NATIVE_THREAD);

	if (!native || java_object_of_thread(locks->layout, tid, native) != owner)
		return 0;
	vec_for_each(thread, &locks->threads)
		if (thread->address == native)
			return thread->tid;
	return 0;
}

uint32_t java_locks_holder(struct java_locks *locks, pid_t tid, uint32_t waiter, uint64_t time_ns)
{
	if (time_ns >= locks->threads_until_ns) {
		read_threads(locks, tid);
		locks->threads_until_ns = clock_ns(CLOCK_MONOTONIC) + THREADS_TRUSTED_NS;
	}
	vec_for_each(thread, &locks->threads) {
		if (thread->tid != waiter)
			continue;
		/* The flags are final once there is a Java thread. */
		if (!locks->objects.layout)
			java_objects_init(&locks->objects, locks->layout, tid);

		uint64_t monitor = hotspot_peek(locks->layout, tid, thread->address,
						THREAD_PENDING_MONITOR, 8);

		return monitor ? monitor_holder(locks, tid, monitor)
			       : synchronizer_holder(locks, tid, thread->address);
	}
	return 0;
}

void java_locks_deinit(struct java_locks *locks)
{
	vec_deinit(&locks->threads);
}
