#include "probe/holds.h"

#include "probe/lock_functions.h"

#include <errno.h>
#include <sys/param.h>

enum {
	MAX_LOCKS = 1 << 16
};

static struct lock_holds *find_lock(struct holds *holds, const struct hit *hit, uint64_t address)
{
	uint64_t key = hash_number(address) + hit->pid;

	if (!map_find(&holds->by_address, key)) {
		if (holds->locks.count == MAX_LOCKS)
			return NULL;
		map_insert(&holds->by_address, key)->value = holds->locks.count;
		vec_push(&holds->locks, { .address = address, .pid = hit->pid });
	}
	return &holds->locks.items[map_value(&holds->by_address, key)];
}

/* A recursive mutex is held from its first taking to its last release. */
static void release(struct holds *holds, struct lock_holds *lock, uint64_t key, uint64_t time_ns)
{
	struct map_entry *depth = map_find(&holds->depths, key);

	if (!depth || --depth->value)
		return;

	uint64_t held_ns = time_ns - map_value(&holds->since_ns, key);

	map_remove(&holds->depths, key);
	map_remove(&holds->since_ns, key);
	lock->count++;
	lock->total_ns += held_ns;
	lock->max_ns = MAX(lock->max_ns, held_ns);
}

struct lock_holds *holds_take(struct holds *holds, const struct call *call, const struct hit *end)
{
	const struct lock_function *function = lock_function_find(call->name);

	/* An old version of a function may call the new one. */
	if (!function || call->depth)
		return NULL;

	/* What was lost may have released any lock. */
	if ((int32_t)(call->start.lost - holds->lost) > 0) {
		holds->lost = call->start.lost;
		map_deinit(&holds->depths);
		map_deinit(&holds->since_ns);
	}

	uint64_t address = call->start.values[function->argument];
	uint64_t key = hash_number(address) ^ call->start.thread_key;
	struct lock_holds *lock = find_lock(holds, &call->start, address);
	int result = end ? (int)end->values[0] : EINPROGRESS;

	if (!lock) {
		holds->left_out++;
		return NULL;
	}
	lock->size = function->lock_size;
	if (function->releases)
		release(holds, lock, key, call->start.time_ns);
	/* A wait on a condition gives the mutex back even if it times out. */
	if (end && function->takes &&
	    (!result || result == EOWNERDEAD || (function->releases && result == ETIMEDOUT)) &&
	    !map_insert(&holds->depths, key)->value++)
		map_insert(&holds->since_ns, key)->value = end->time_ns;
	return lock;
}

void holds_deinit(struct holds *holds)
{
	vec_deinit(&holds->locks);
	map_deinit(&holds->by_address);
	map_deinit(&holds->since_ns);
	map_deinit(&holds->depths);
}
