/* The heap of a JVM with virtual threads. The input starts with the layout of its fields. */
#include "runtime/jvm/virtual_threads.h"
#include "runtimes.h"
#include "unwind/state.h"

enum {
	INTERPRETER = 0x1000,
	COMPILED = 0x2000, /* from here on, the address gives the size of the frame */
	PARKED = 4,
	OBJECT_BYTES = 64,
};

/* A field whose offset is all ones is one that this version lacks. */
struct input_layout {
	uint64_t fields[HOTSPOT_FIELD_COUNT], sizes[HOTSPOT_TYPE_COUNT];
};

static size_t deepest;

FAKE_FUNCTION(unwinder_find_generated);

bool fake_unwinder_find_generated(struct unwinder *unwinder, pid_t pid,
				  const struct jit_query *query, struct jit_code *out)
{
	static const struct frame root = { .name = "jdk.internal.vm.Continuation.enter",
					   .module = "" };

	if (pid != FAKE_PID)
		return real_unwinder_find_generated(unwinder, pid, query, out);
	out->count = 1;
	out->frames[0] = &root;
	out->rule =
		(struct rule){ .kind = RULE_RECIPES,
			       .cfa = { .base = query->address < COMPILED ? REG_FP : REG_SP,
					.offset = (int32_t)(query->registers->pc - COMPILED) } };
	return query->address >= INTERPRETER;
}

static struct task_place_ids number_place(const struct task_sink *sink,
					  const struct task_place *place)
{
	(void)sink;
	read_names(place->stack);
	deepest = place->stack->depth;
	return (struct task_place_ids){};
}

static void add_wait(const struct task_sink *sink, const struct task_wait *wait)
{
	(void)sink;
	FUZZ_CHECK(wait->weight_ns);
}

static bool run(const uint8_t *data, size_t size)
{
	const struct task_sink sink = { number_place, add_wait, 0 };
	struct hotspot hotspot = { .layout.version = 25,
				   .interpreter_start = INTERPRETER,
				   .interpreter_size = COMPILED - INTERPRETER };
	struct unwinder unwinder = {};
	struct runtime_process process = { .unwinder = &unwinder, .pid = FAKE_PID };
	struct virtual_threads threads = { .process = &process, .hotspot = &hotspot };
	struct input_layout input;
	size_t count;

	if (size < sizeof(input))
		return false;
	memcpy(&input, data, sizeof(input));
	memcpy(hotspot.layout.fields, input.fields, sizeof(input.fields));
	memcpy(hotspot.layout.sizes, input.sizes, sizeof(input.sizes));
	for (size_t i = 0; i < HOTSPOT_FIELD_COUNT; i++)
		hotspot.layout.found[i] = input.fields[i] != UINT64_MAX;
	deepest = 0;
	fake_process_begin(data, size, NULL);
	for (int look = 0; look < 6; look++)
		virtual_threads_look(&threads, &sink, 0, &count);
	virtual_threads_end(&threads, &sink, UINT64_MAX);
	fake_process_end();
	virtual_threads_deinit(&threads);
	notes_deinit(&unwinder.notes);
	return deepest == 2 || !HOTSPOT_HAS_RULES;
}

struct seed {
	fuzz_bytes *memory;
	uint64_t loader, newest_class;
};

static uint64_t add_symbol(fuzz_bytes *memory, const char *text)
{
	char symbol[80] = { (char)strlen(text) };

	snprintf(symbol + 2, sizeof(symbol) - 2, "%s", text);
	return fake_place(memory, symbol, strlen(text) + 2);
}

/* Its fields are words from 16 on. Its mirror has `value` in the last one's place. */
static uint64_t add_class(struct seed *seed, const char *name, const char *const *fields,
			  size_t count, uint64_t value)
{
	fuzz_bytes *memory = seed->memory;
	uint8_t stream[32] = { [4] = count + 1, 1 };
	uint64_t pool[8] = { count + 1 }, mirror[8] = {};

	for (size_t i = 0; i < count; i++) {
		memcpy(stream + 6 + 5 * i, (uint8_t[]){ i + 2, 1, 8 * i + 17, 1, 1 }, 5);
		pool[i + 2] = add_symbol(memory, fields[i]);
	}
	mirror[count + 1] = value;

	uint64_t words[] = { add_symbol(memory, name),
			     fake_place(memory, pool, sizeof(pool)),
			     fake_place(memory, stream, sizeof(stream)),
			     seed->loader,
			     seed->newest_class,
			     fake_place(memory, mirror, sizeof(mirror)),
			     OBJECT_BYTES };

	words[5] = FAKE_WORDS(memory, words[5]);
	seed->newest_class = fake_place(memory, words, sizeof(words));
	fake_set(memory, seed->loader, seed->newest_class);
	return seed->newest_class;
}

#define CLASS(seed, name, value, ...)                          \
	add_class(seed, name, (const char *[]){ __VA_ARGS__ }, \
		  sizeof((const char *[]){ __VA_ARGS__ }) / 8, value)
#define MAP "java/util/concurrent/ConcurrentHashMap"

static uint64_t add_set(struct seed *seed, uint64_t key)
{
	fuzz_bytes *memory = seed->memory;
	uint64_t array_class = FAKE_WORDS(memory, [6] = 0x80180000);
	uint64_t node = FAKE_WORDS(memory, 0, 0, key, 0);
	uint64_t table = FAKE_WORDS(memory, 0, array_class, 2, 0, node);
	uint64_t map = FAKE_WORDS(memory, 0, 0, table);

	return FAKE_WORDS(memory, 0, 0, map);
}

/* Its chunk has a compiled frame of four words, which an interpreted one has called. */
static uint64_t add_thread(struct seed *seed)
{
	fuzz_bytes *memory = seed->memory;
	uint64_t chunk_class =
		CLASS(seed, "jdk/internal/vm/StackChunk", 0, "parent", "sp", "bottom");
	uint64_t thread_class =
		CLASS(seed, "java/lang/VirtualThread", PARKED, "", "state", "cont", "PARKED");
	uint64_t chunk = FAKE_WORDS(memory, 0, chunk_class, 0, 2, 17, [8] = 0,
				    COMPILED + 32, [12] = 10, INTERPRETER + 1, [15] = 2, [24] = 0);
	uint64_t continuation = FAKE_WORDS(memory, 0, 0, chunk);

	return FAKE_WORDS(memory, 0, thread_class, 7, PARKED, continuation);
}

static void add_seeds(fuzz_inputs *seeds)
{
	static const uint8_t offsets[][2] = {
		{ SYMBOL_LENGTH, 0 }, { SYMBOL_BODY, 2 },    { POOL_LENGTH, 0 },
		{ CLASS_NAME, 0 },    { CLASS_POOL, 8 },     { CLASS_FIELD_STREAM, 16 },
		{ CLASS_LOADER, 24 }, { CLASS_NEXT, 32 },    { CLASS_MIRROR, 40 },
		{ CLASS_LAYOUT, 48 }, { LOADER_CLASSES, 0 }, { THREAD_CURRENT_OBJECT, 8 },
	};
	struct input_layout input = { .sizes[TYPE_POOL] = 8 };
	struct seed seed = { .memory = vec_add(seeds) };

	fake_place(seed.memory, &input, sizeof(input));
	seed.loader = FAKE_WORDS(seed.memory, 0);

	uint64_t threads = add_set(&seed, add_thread(&seed));
	uint64_t executor_class =
		CLASS(&seed, "java/util/concurrent/ThreadPerTaskExecutor", 0, "threads");
	uint64_t executor = FAKE_WORDS(seed.memory, 0, executor_class, threads);
	uint64_t registry = add_set(&seed, FAKE_WORDS(seed.memory, 0, 0, executor));
	uint64_t thread_class = CLASS(&seed, "java/lang/Thread", 0, "tid");

	CLASS(&seed, "jdk/internal/vm/ThreadContainers", registry, "CONTAINER_REGISTRY");
	CLASS(&seed, "java/lang/VirtualThread$VThreadContinuation", 0, "");
	CLASS(&seed, "jdk/internal/vm/Continuation", 0, "tail");
	CLASS(&seed, "java/lang/ref/Reference", 0, "referent");
	CLASS(&seed, MAP, 0, "table");
	CLASS(&seed, MAP "$CollectionView", 0, "map");
	CLASS(&seed, MAP "$Node", 0, "key", "next");
	memset(input.fields, 0xff, sizeof(input.fields));
	for (size_t i = 0; i < ARRAY_SIZE(offsets); i++)
		input.fields[offsets[i][0]] = offsets[i][1];
	input.fields[THREAD_CLASS] = FAKE_WORDS(seed.memory, thread_class);
	memcpy(seed.memory->items, &input, sizeof(input));
}

static const struct fuzz_target java_virtual_threads = { "java_virtual_threads", run, add_seeds };
REGISTER(fuzz_targets, java_virtual_threads);
