/* The threads, monitors and objects of a JVM. The input starts with the layout of its fields. */
#include "fake_process.h"
#include "runtime/jvm/locks.h"

enum {
	MONITOR_WAITER = 1,
	PARKED_WAITER,
	HOLDER,
};

/* A field whose offset is all ones is one that this version lacks. */
struct input_layout {
	uint64_t fields[HOTSPOT_FIELD_COUNT], sizes[HOTSPOT_TYPE_COUNT], version;
};

static bool run(const uint8_t *data, size_t size)
{
	struct hotspot_layout layout = {};
	_cleanup_(java_locks_deinit) struct java_locks locks = { .layout = &layout };
	struct input_layout input;

	if (size < sizeof(input))
		return false;
	memcpy(&input, data, sizeof(input));
	memcpy(layout.fields, input.fields, sizeof(layout.fields));
	memcpy(layout.sizes, input.sizes, sizeof(layout.sizes));
	layout.version = input.version;
	for (size_t i = 0; i < HOTSPOT_FIELD_COUNT; i++)
		layout.found[i] = input.fields[i] != UINT64_MAX;
	fake_process_begin(data, size, NULL);

	uint32_t of_monitor = java_locks_holder(&locks, FAKE_PID, MONITOR_WAITER, 0);
	uint32_t of_lock = java_locks_holder(&locks, FAKE_PID, PARKED_WAITER, 0);

	fake_process_end();
	return of_monitor == HOLDER && of_lock == HOLDER;
}

static uint64_t add_symbol(fuzz_bytes *memory, const char *text)
{
	char symbol[80] = { (char)strlen(text) };

	snprintf(symbol + 2, sizeof(symbol) - 2, "%s", text);
	return fake_place(memory, symbol, sizeof(symbol));
}

/* A class with two fields, at 16 and 24, in the form of Java 11 and in that of Java 21. */
static uint64_t add_class(fuzz_bytes *memory, const char *name, const char *first,
			  const char *second)
{
	static const uint16_t array[] = { 12, 0, 0, 1, 0, 0, 16 << 2, 0, 0, 2, 0, 0, 24 << 2, 0 };
	static const uint8_t stream[] = { 12, 0, 0, 0, 3, 1, 2, 1, 17, 1, 1, 3, 1, 25, 1, 1 };
	uint64_t names[] = { add_symbol(memory, name), add_symbol(memory, first),
			     add_symbol(memory, second) };
	uint64_t pool = FAKE_WORDS(memory, 3, 0, names[1], names[2]);
	uint64_t old_fields = fake_place(memory, array, sizeof(array));
	uint64_t new_fields = fake_place(memory, stream, sizeof(stream));

	return FAKE_WORDS(memory, names[0], pool, old_fields, 2, new_fields);
}

static uint64_t add_thread(fuzz_bytes *memory, uint32_t tid, uint64_t object, uint64_t monitor,
			   uint64_t next)
{
	uint64_t os_thread = FAKE_WORDS(memory, tid);

	return FAKE_WORDS(memory, os_thread, object, monitor, next);
}

static void add_seed(fuzz_bytes *memory, uint32_t version)
{
	static const uint8_t offsets[][2] = {
		{ SYMBOL_LENGTH, 0 },
		{ SYMBOL_BODY, 2 },
		{ POOL_LENGTH, 0 },
		{ CLASS_NAME, 0 },
		{ CLASS_POOL, 8 },
		{ CLASS_FIELDS, 16 },
		{ CLASS_FIELD_COUNT, 24 },
		{ OS_THREAD_ID, 0 },
		{ THREAD_OS_THREAD, 0 },
		{ THREAD_OBJECT, 8 },
		{ THREAD_PENDING_MONITOR, 16 },
		{ THREAD_NEXT, 24 },
		{ MONITOR_OWNER, 0 },
	};
	struct input_layout input = { .sizes[TYPE_POOL] = 8, .version = version };

	fake_place(memory, &input, sizeof(input));

	uint64_t thread_class = add_class(memory, "java/lang/Thread", "parkBlocker", "eetop");
	uint64_t lock_class =
		add_class(memory, "java/util/concurrent/locks/AbstractOwnableSynchronizer", "state",
			  "exclusiveOwnerThread");
	uint64_t owner = FAKE_WORDS(memory, 0, thread_class, 0, 0);
	uint64_t lock = FAKE_WORDS(memory, 0, lock_class, 1, owner);
	uint64_t parked = FAKE_WORDS(memory, 0, thread_class, lock, 0);
	bool is_new = version >= 21;
	uint64_t holder =
		add_thread(memory, HOLDER, is_new ? FAKE_WORDS(memory, owner) : owner, 0, 0);
	uint64_t second = add_thread(memory, PARKED_WAITER,
				     is_new ? FAKE_WORDS(memory, parked) : parked, 0, holder);
	uint64_t first = add_thread(memory, MONITOR_WAITER, 0, FAKE_WORDS(memory, holder), second);

	fake_set(memory, owner + 24, holder);
	memset(input.fields, 0xff, sizeof(input.fields));
	for (size_t i = 0; i < ARRAY_SIZE(offsets); i++)
		input.fields[offsets[i][0]] = offsets[i][1];
	if (is_new)
		input.fields[CLASS_FIELD_STREAM] = 32;
	input.fields[FIRST_THREAD] = FAKE_WORDS(memory, first);
	memcpy(memory->items, &input, sizeof(input));
}

static void add_seeds(fuzz_inputs *seeds)
{
	add_seed(vec_add(seeds), 11);
	add_seed(vec_add(seeds), 21);
}

static const struct fuzz_target java_locks = { "java_locks", run, add_seeds };
REGISTER(fuzz_targets, java_locks);
