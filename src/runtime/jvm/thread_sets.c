/* The forms are those of jdk.internal.vm.ThreadContainers and ConcurrentHashMap. */
#include "runtime/jvm/thread_sets.h"

#include <sys/param.h>

enum {
	BUCKETS_AT_ONCE = 256,
	MAX_CHAIN = 64,
	MAX_SCOPES = 16, /* of one thread */
	MAX_SETS = 1 << 16,
	MAX_PLATFORM_THREADS = 1 << 13,
	REGISTRY_BUDGET = 1 << 17,
	ROUND_BUDGET = 1 << 23,
};

void thread_sets_deinit(struct thread_sets *sets)
{
	vec_deinit(&sets->sets);
	map_deinit(&sets->listed);
}

static void add_chain(const struct java_heap *heap, uint64_t address, size_t *budget,
		      address_vec *keys)
{
	struct java_object node;

	for (int i = 0; address && i < MAX_CHAIN && *budget; i++, --*budget) {
		java_heap_read(heap, address, &node);

		uint64_t key = java_heap_reference(heap, &node, JDK_NODE_KEY);

		if (key)
			vec_push(keys, key);
		address = java_heap_reference(
			heap, &node,
			java_heap_is(heap, &node, JDK_MAP_TREE) ? JDK_TREE_FIRST : JDK_NODE_NEXT);
	}
}

/* While a table grows, a bucket that has moved is two buckets of the next. */
static void add_moved(const struct java_heap *heap, uint64_t first, size_t index, size_t *budget,
		      address_vec *keys)
{
	struct java_object node;

	java_heap_read(heap, first, &node);
	if (!java_heap_is(heap, &node, JDK_MAP_FORWARD))
		return;

	struct java_array table =
		java_heap_array(heap, java_heap_reference(heap, &node, JDK_FORWARD_TABLE));

	for (int half = 0; half < 2 && index < table.length; half++, index += table.length / 2)
		if (java_heap_items(heap, table, index, 1, &first))
			add_chain(heap, first, budget, keys);
}

/* Appends the keys of some buckets, and moves on. Returns whether the set has more. */
static bool add_keys(const struct java_heap *heap, uint64_t set, size_t *bucket, size_t *budget,
		     address_vec *keys)
{
	uint64_t map = java_heap_follow(heap, set, JDK_VIEW_MAP), firsts[BUCKETS_AT_ONCE];
	struct java_array table = java_heap_array(heap, java_heap_follow(heap, map, JDK_MAP_TABLE));
	size_t count =
		MIN(table.length - MIN(*bucket, table.length), MIN(*budget, BUCKETS_AT_ONCE));

	if (!count || !java_heap_items(heap, table, *bucket, count, firsts))
		return false;
	*budget -= count;
	for (size_t i = 0; i < count; i++) {
		size_t before = keys->count;

		add_chain(heap, firsts[i], budget, keys);
		if (firsts[i] && keys->count == before)
			add_moved(heap, firsts[i], *bucket + i, budget, keys);
	}
	*bucket += count;
	return *bucket < table.length;
}

static void add_set(struct thread_sets *sets, uint64_t set)
{
	if (set && sets->sets.count < MAX_SETS && !map_insert(&sets->listed, set)->value++)
		vec_push(&sets->sets, set);
}

static void add_container(struct thread_sets *sets, const struct java_heap *heap,
			  const struct java_object *container)
{
	if (java_heap_is(heap, container, JDK_PER_TASK_EXECUTOR))
		add_set(sets, java_heap_reference(heap, container, JDK_EXECUTOR_THREADS));
	else if (java_heap_is(heap, container, JDK_SHARED_CONTAINER))
		add_set(sets, java_heap_reference(heap, container, JDK_SHARED_THREADS));
	else if (java_heap_is(heap, container, JDK_FLOCK_CONTAINER))
		add_set(sets,
			java_heap_follow(heap,
					 java_heap_reference(heap, container, JDK_CONTAINER_FLOCK),
					 JDK_FLOCK_THREADS));
}

void thread_sets_add_scopes(struct thread_sets *sets, const struct java_heap *heap,
			    const struct java_object *thread)
{
	uint64_t address = java_heap_reference(heap, thread, JDK_THREAD_SCOPES);
	struct java_object scope;

	for (int i = 0; address && heap->classes[JDK_FLOCK_CONTAINER] && i < MAX_SCOPES; i++) {
		java_heap_read(heap, address, &scope);
		add_container(sets, heap, &scope);
		address = java_heap_reference(heap, &scope, JDK_SCOPE_PREVIOUS);
	}
}

static void add_scopes_of_platform_threads(struct thread_sets *sets, const struct java_heap *heap)
{
	const struct hotspot_layout *layout = heap->layout;
	uint64_t list = hotspot_peek(layout, heap->pid, 0, THREAD_LIST, 8);
	uint64_t items = hotspot_peek(layout, heap->pid, list, THREAD_LIST_ITEMS, 8);
	uint64_t count = hotspot_peek(layout, heap->pid, list, THREAD_LIST_LENGTH, 4);
	struct java_object object;

	for (size_t i = 0; i < MIN(count, MAX_PLATFORM_THREADS); i++) {
		uint64_t thread = memory_peek(heap->pid, items + 8 * i, 8);

		java_heap_read(heap, java_object_of_thread(layout, heap->pid, thread), &object);
		thread_sets_add_scopes(sets, heap, &object);
	}
}

void thread_sets_find(struct thread_sets *sets, const struct java_heap *heap)
{
	uint64_t registry = java_heap_static(heap, JDK_ALL_CONTAINERS);
	_cleanup_vec_ address_vec references = {};
	size_t bucket = 0, budget = REGISTRY_BUDGET;
	struct java_object container;

	thread_sets_deinit(sets);
	add_set(sets, java_heap_static(heap, JDK_ROOT_THREADS));
	while (add_keys(heap, registry, &bucket, &budget, &references))
		continue;
	vec_for_each(reference, &references) {
		java_heap_read(heap, java_heap_follow(heap, *reference, JDK_REFERENT), &container);
		add_container(sets, heap, &container);
	}
	if (heap->classes[JDK_FLOCK_CONTAINER])
		add_scopes_of_platform_threads(sets, heap);
}

void thread_sets_rewind(struct thread_sets *sets)
{
	sets->set = sets->bucket = 0;
	sets->budget = ROUND_BUDGET;
}

bool thread_sets_next(struct thread_sets *sets, const struct java_heap *heap, address_vec *threads)
{
	if (sets->set >= sets->sets.count)
		return false;
	if (!add_keys(heap, sets->sets.items[sets->set], &sets->bucket, &sets->budget, threads)) {
		sets->set++;
		sets->bucket = 0;
	}
	return true;
}
