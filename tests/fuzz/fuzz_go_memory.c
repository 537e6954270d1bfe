/* The memory of a Go process, which starts with runtime.allgs: goroutines and what they wait for.
 */
#include "runtime/go/process.h"
#include "runtimes.h"
#include "unwind/state.h"

enum {
	STACK_SIZE = 256,
	FRAME_BYTES = 16,
	ROUNDS = 3,
};

enum fake_function {
	PARK,
	SEMAPHORE,
	MUTEX,
	RECEIVE,
	SOCKET,
	SYSTEM_STACK,
	C_CALL,
	FUNCTION_COUNT,
};

#define FUNCTION(name)                                 \
	{                                              \
		name, "shop", "", .kind = FRAME_NATIVE \
	}

static const struct frame functions[FUNCTION_COUNT] = {
	FUNCTION("runtime.gopark"),         FUNCTION("runtime.semacquire1"),
	FUNCTION("sync.(*Mutex).lockSlow"), FUNCTION("runtime.chanrecv"),
	FUNCTION("net.(*netFD).Read"),      FUNCTION("runtime.systemstack"),
	FUNCTION("runtime.cgocall"),
};

static const struct go_layout layout = {
	.thread = { .g_stack_low = 0,
		    .g_stack_high = 8,
		    .g_saved_sp = 16,
		    .g_saved_pc = 24,
		    .g_saved_link = 24,
		    .g_id = 32,
		    .g_m = 72,
		    .g_syscall_sp = 16,
		    .g_syscall_pc = 24,
		    .m_current_g = 0,
		    .m_system_g = 0,
		    .m_tid = 8,
		    .m_vdso_sp = 16,
		    .tls_offset = -8 },
	.g_self = 40,
	.g_status = 48,
	.g_reason = 56,
	.g_switches = 57,
	.g_waiting = 64,
	.g_bytes = 80,
	.waiter_address = 8,
	.waiter_channel = 8,
	.channel_element = 8,
	.socket = { .family = 8, .type = 16, .is_connected = 24, .local = 24, .remote = 32 },
	.all_goroutines = FAKE_BASE,
	.types = FAKE_BASE,
	.reasons = { "IO wait", "semacquire" },
};

FAKE_FUNCTION(unwind_user);

/* The fake process has no code. Each of its frames is an argument, and the number of a function. */
void fake_unwind_user(struct unwinder *unwinder, const struct user_snapshot *snapshot,
		      struct unwound *out)
{
	if (snapshot->pid != FAKE_PID) {
		real_unwind_user(unwinder, snapshot, out);
		return;
	}
	out->depth = 0;
	out->end = STACK_WHOLE;
	unwound_push(out, &functions[PARK], snapshot->stack_address);
	for (size_t at = FRAME_BYTES; at <= snapshot->stack_size; at += FRAME_BYTES)
		unwound_push(out, &functions[snapshot->stack[at - 8] % FUNCTION_COUNT],
			     snapshot->stack_address + at);
}

static struct task_place_ids number_place(const struct task_sink *sink,
					  const struct task_place *place)
{
	(void)sink;
	read_names(place->stack);
	fprintf(fuzz_sink(), "%s %s %s", place->reason, place->name ?: "", place->local_name ?: "");
	return (struct task_place_ids){ .resource = place->type };
}

static uint32_t awaited_types;

static void add_wait(const struct task_sink *sink, const struct task_wait *wait)
{
	(void)sink;
	FUZZ_CHECK(wait->weight_ns && wait->first_seen_ns <= wait->last_seen_ns);
	awaited_types |= 1U << wait->place.resource;
}

/* A thread on its system stack, whose goroutine is the word after runtime.allgs. */
static void look_at_thread(struct go_process *go)
{
	const struct stack_record record = { .header.thread.tid = FAKE_PID,
					     .thread_pointer = FAKE_BASE + 32 };
	struct unwound stack = {};
	struct runtime_facts facts;

	unwound_push(&stack, &functions[SYSTEM_STACK], 0);
	runtime_of_kind(RUNTIME_GO)
		->amend_stack(go, &(struct runtime_sample){ &record, .asleep = true }, &stack,
			      &facts);
	read_names(&stack);
}

static bool run(const uint8_t *data, size_t size)
{
	const struct task_sink sink = { number_place, add_wait, .start_ns = 1 };
	_cleanup_(frame_store_deinit) struct frame_store frames = {};
	struct unwinder unwinder = {};
	struct runtime_process process = { &unwinder, &frames, FAKE_PID, .stack_size = STACK_SIZE };
	struct go_process *go = xmalloc(sizeof(*go));

	*go = (struct go_process){ &process, .understood = true, .layout = layout,
				   .names.globals = { { FAKE_BASE, 64 } },
				   .stack = xmalloc(STACK_SIZE) };
	awaited_types = 0;
	/* The memory changes between rounds: the middle one sees only half of it. */
	for (size_t round = 0, count; round < ROUNDS; round++) {
		fake_process_begin(data, round == 1 ? size / 2 : size, NULL);
		go_look_at_goroutines(go, &sink, UINT64_MAX, &count);
	}
	look_at_thread(go);
	go_end_goroutines(go, &sink, INT64_MAX);
	runtime_of_kind(RUNTIME_GO)->detach(go);
	fake_process_end();
	notes_deinit(&unwinder.notes);
	return awaited_types & ~(1U << TASK_AWAITS_UNKNOWN);
}

static void add_seed(fuzz_bytes *memory, enum fake_function waits_in)
{
	const uint64_t waiting = 4;

	FAKE_WORDS(memory, 0, 1, 1, 0);

	uint64_t name = fake_place(memory, (char[136]){ "\0\4*int" }, 136);
	uint64_t type = FAKE_WORDS(memory, [5] = name - FAKE_BASE);
	uint64_t peer = FAKE_WORDS(memory, FAKE_BASE, 4, 4, 5432);
	uint64_t socket = FAKE_WORDS(memory, 0, 2, 1, 1, peer, peer, [GO_MAX_SOCKET_BYTES / 8] = 0);
	uint64_t object = waits_in == SOCKET ? socket : FAKE_WORDS(memory, 0, type);
	uint64_t sp = FAKE_WORDS(memory, object, waits_in, object, PARK, object, MUTEX, 0, PARK);
	uint64_t m = FAKE_WORDS(memory, 0, 0, 0), waiter = FAKE_WORDS(memory, 0, object);
	uint64_t g = FAKE_WORDS(memory, sp, sp + 64, sp, 0, 7, 0, waiting, 0, waiter, m);

	fake_set(memory, g + layout.g_self, g);
	fake_set(memory, waiter, g);
	fake_set(memory, m, g);
	fake_set(memory, FAKE_BASE + 24, g);
	fake_set(memory, FAKE_BASE, FAKE_BASE + 24);
}

static void add_seeds(fuzz_inputs *seeds)
{
	add_seed(vec_add(seeds), SEMAPHORE);
	add_seed(vec_add(seeds), RECEIVE);
	add_seed(vec_add(seeds), SOCKET);
}

static const struct fuzz_target go_memory = { "go_memory", run, add_seeds };
REGISTER(fuzz_targets, go_memory);
