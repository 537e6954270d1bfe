#include "runtime/v8/owners.h"

#include "base/units.h"
#include "runtime/v8/functions.h"

#define MAX_OWNERS 50000
#define MAX_FUNCTIONS 20000 /* of one script */
/* Searches may take this much CPU time in each period. */
#define ALLOWED_NS (20 * NS_PER_MS)
#define PERIOD_NS NS_PER_S

enum {
	SCRIPT_FUNCTIONS = 88, /* from script.tq: weak references, by the number of the literal */
};

void v8_owners_deinit(struct v8_owners *owners)
{
	map_deinit(&owners->by_bytecode);
}

static void remember(struct v8_owners *owners, uint64_t bytecode, uint64_t shared)
{
	if (owners->by_bytecode.count == MAX_OWNERS)
		map_deinit(&owners->by_bytecode);
	map_insert(&owners->by_bytecode, bytecode)->value = shared;
}

bool v8_owners_try(struct v8_owners *owners, const struct v8_heap *heap, uint64_t bytecode,
		   uint64_t shared)
{
	if (!bytecode || v8_function_bytecode(heap, shared) != bytecode)
		return false;
	remember(owners, bytecode, shared);
	return true;
}

uint64_t v8_owners_recall(const struct v8_owners *owners, const struct v8_heap *heap,
			  uint64_t bytecode)
{
	uint64_t shared = map_value(&owners->by_bytecode, bytecode);

	return shared && v8_function_bytecode(heap, shared) == bytecode ? shared : 0;
}

uint64_t v8_owners_search(struct v8_owners *owners, const struct v8_heap *heap, uint64_t bytecode,
			  uint64_t script)
{
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC), found = 0;

	if (now_ns - owners->since_ns > PERIOD_NS) {
		owners->since_ns = now_ns;
		owners->spent_ns = 0;
	}
	if (owners->spent_ns > ALLOWED_NS || v8_type(heap, script) != heap->layout.script_type)
		return 0;

	uint64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	uint64_t functions = v8_field(heap, script, SCRIPT_FUNCTIONS);

	/* The others are remembered too, as their closures may be as short-lived. */
	for (int64_t i = 0; !found && i < MAX_FUNCTIONS; i++) {
		uint64_t shared = v8_element(heap, functions, i);
		uint64_t its_bytecode = v8_function_bytecode(heap, shared);

		if (!shared)
			break;
		if (its_bytecode)
			remember(owners, its_bytecode, shared);
		found = its_bytecode == bytecode ? shared : 0;
	}
	owners->spent_ns += clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
	return found;
}
