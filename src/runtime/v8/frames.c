/*
 * A stack is named some milliseconds after it was copied. By then the closure that a frame points
 * to may have moved, and another may lie in its place. So a name never rests on the closure alone:
 * it comes from the frame's bytecode or machine code, which move only when the old heap is
 * compacted, and which the function must own.
 */
#include "runtime/v8/frames.h"

#include "base/pattern.h"
#include "base/units.h"
#include "runtime/runtime.h"
#include "runtime/v8/code.h"
#include "runtime/v8/functions.h"
#include "runtime/v8/maglev.h"
#include "runtime/v8/owners.h"
#include "runtime/v8/positions.h"
#include "unwind/idioms.h"

#define PLACE_TRUSTED_NS (200 * NS_PER_MS)
#define MAX_PLACES 50000
#define MAX_PUSHED_WORDS 16
#define MAX_CALLERS 16

/* Below the frame pointer, from src/execution/frame-constants.h. */
enum {
	FRAME_CONTEXT = 8, /* in a frame that is no function's, a number for its type */
	FRAME_CLOSURE = 16,
	FRAME_BYTECODE = 32,
	FRAME_OFFSET = 40, /* baseline code has no use for it, and keeps feedback there */
	FRAME_FEEDBACK = 48,
	FEEDBACK_SHARED = 24,
};

/* What a frame holds. For optimised code, only the closure means anything. */
struct slots {
	uint64_t closure, bytecode, offset, feedback;
};

/* A call, or an instruction, that stacks pass through. */
struct place {
	uint64_t closure, shared; /* the closure that was last seen there, and its function */
	uint64_t bytecode;        /* where the function's was then; 0 for optimised code */
	struct v8_code code;      /* zeros if it is interpreted */
	uint64_t scope;           /* the function's */
	uint64_t trusted_until_ns;
	uint32_t count, functions[];
};

struct v8 {
	struct v8_heap heap;
	struct map fixed_maps;
	bool is_known;
	struct v8_scripts scripts;
	struct map places; /* by return address, or by the address of a bytecode */
	struct v8_owners owners;
};

struct reader {
	struct v8 *v8;
	const struct v8_heap *heap;
	struct jit_frames *frames;
	const struct jit_query *query;
	struct slots slots;
};

void *v8_create(const struct v8_layout *layout)
{
	struct v8 *v8 = xcalloc(1, sizeof(*v8));

	if (layout)
		v8->heap.layout = *layout;
	v8->heap.fixed_maps = &v8->fixed_maps;
	v8->is_known = layout;
	return v8;
}

void *v8_open(const struct jit_process *process)
{
	struct module module;
	struct v8_version version;
	struct v8_layout layout;

	for (size_t at = 0; module_next(process->space, &at, &module);) {
		if (!pattern_list_matches(V8_MODULES, module.object->module) ||
		    !v8_version_read(&module, process->owner->tid, &version))
			continue;
		if (v8_layout_read(&module, process->owner->tid, version, &layout))
			return v8_create(&layout);
		/* It may have exited meanwhile, which says nothing of its build. */
		if (!v8_version_read(&module, process->owner->tid, &version))
			return NULL;
		if (!runtime_has_setting(process->owner->tid, "--interpreted-frames-native-stack"))
			notes_add(
				process->notes,
				"Node process %d has a build of V8 %u.%u that is not known, so its "
				"JavaScript frames have names only if it runs as `node "
				"--perf-basic-prof "
				"--interpreted-frames-native-stack`",
				process->owner->pid, version.major, version.minor);
		return v8_create(NULL);
	}
	return NULL;
}

void v8_forget(void *state)
{
	struct v8 *v8 = state;

	map_for_each(entry, &v8->places)
		free(entry->pointer);
	map_deinit(&v8->places);
}

void v8_close(void *state)
{
	struct v8 *v8 = state;

	v8_forget(v8);
	v8_scripts_deinit(&v8->scripts);
	v8_owners_deinit(&v8->owners);
	map_deinit(&v8->fixed_maps);
	free(v8);
}

/* 0 unless it is within the frame. */
static uint64_t slot(const struct jit_query *query, uint64_t below_fp)
{
	const struct registers *registers = query->registers;
	uint64_t address = registers->values[REG_FP] - below_fp;

	if (!(registers->known >> REG_FP & 1) || address < registers->values[REG_SP])
		return 0;
	return stack_copy_word(query->stack, address);
}

static struct reader reader_for(struct v8 *v8, const struct jit_process *process,
				const struct jit_query *query)
{
	struct reader reader = { v8, &v8->heap, process->frames, query, {} };

	v8->heap.tid = process->owner->tid;
	if (v8_is_object(slot(query, FRAME_CONTEXT)))
		reader.slots =
			(struct slots){ slot(query, FRAME_CLOSURE), slot(query, FRAME_BYTECODE),
					slot(query, FRAME_OFFSET), slot(query, FRAME_FEEDBACK) };
	return reader;
}

/* A closure that has moved leaves this behind, until the space is used again. */
static uint64_t shared_of_closure(const struct reader *reader)
{
	return v8_field(reader->heap, reader->slots.closure, reader->heap->layout.function_shared);
}

/* Whether its function and its code are still where they were. This is far less than reading it. */
static bool has_stayed(const struct v8_heap *heap, const struct place *place)
{
	if (v8_field(heap, place->shared, heap->layout.shared_name) != place->scope)
		return false;
	return place->code.object ? v8_code_has_stayed(heap, &place->code)
				  : v8_function_bytecode(heap, place->shared) == place->bytecode;
}

static const struct place *known_place(const struct reader *reader, uint64_t key)
{
	struct place *place = map_pointer(&reader->v8->places, key);

	if (!place ||
	    (place->closure != reader->slots.closure && place->shared != shared_of_closure(reader)))
		return NULL;
	if (reader->query->time_ns > place->trusted_until_ns) {
		if (!has_stayed(reader->heap, place))
			return NULL;
		place->trusted_until_ns = reader->query->time_ns + PLACE_TRUSTED_NS;
	}
	place->closure = reader->slots.closure;
	return place;
}

static bool is_bytecode(const struct reader *reader, uint64_t object)
{
	return v8_type(reader->heap, object) == reader->heap->layout.bytecode_type;
}

/* Once the old heap has been compacted, only what was read before can name the frame. */
static const struct place *former_place(const struct reader *reader, uint64_t key)
{
	const struct place *place = map_pointer(&reader->v8->places, key);

	if (!place || !place->bytecode || place->bytecode != reader->slots.bytecode)
		return NULL;
	return is_bytecode(reader, place->bytecode) ? NULL : place;
}

static const struct place *add_place(const struct reader *reader, uint64_t key, uint64_t bytecode,
				     const struct v8_code *code, const struct v8_call *calls,
				     size_t count)
{
	struct v8 *v8 = reader->v8;
	_cleanup_free_ struct place *place =
		xmalloc(sizeof(*place) + count * sizeof(*place->functions));

	*place = (struct place){
		.closure = reader->slots.closure,
		.shared = calls[count - 1].shared,
		.bytecode = bytecode,
		.code = code ? *code : (struct v8_code){},
		.scope = v8_field(reader->heap, calls[count - 1].shared,
				  reader->heap->layout.shared_name),
		.trusted_until_ns = reader->query->time_ns + PLACE_TRUSTED_NS,
		.count = count,
	};
	for (size_t i = 0; i < count; i++) {
		place->functions[i] = v8_function_frame(reader->heap, &v8->scripts, reader->frames,
							calls[i].shared, calls[i].character);
		if (!place->functions[i])
			return NULL;
	}
	if (v8->places.count == MAX_PLACES)
		v8_forget(v8);

	struct map_entry *entry = map_insert(&v8->places, key);

	free(entry->pointer);
	return entry->pointer = take_ptr(&place);
}

/* The function that the frame's closure or feedback leads to, if it owns the bytecode. */
static uint64_t owner_in_frame(const struct reader *reader, uint64_t bytecode)
{
	const uint64_t objects[] = { reader->slots.closure, reader->slots.feedback,
				     reader->slots.offset };

	for (size_t i = 0; i < ARRAY_SIZE(objects); i++) {
		uint64_t shared = i ? v8_field(reader->heap, objects[i], FEEDBACK_SHARED)
				    : shared_of_closure(reader);

		if (v8_owners_try(&reader->v8->owners, reader->heap, bytecode, shared))
			return shared;
	}
	return 0;
}

/* A closure that died young was likely made in a caller's script, or in one seen before. */
static uint64_t owner_in_scripts(const struct reader *reader, uint64_t bytecode)
{
	const struct v8_heap *heap = reader->heap;
	const struct stack_copy *stack = reader->query->stack;
	struct v8 *v8 = reader->v8;
	uint64_t fp = reader->query->registers->values[REG_FP], owner = 0, searched = 0;

	if (!is_bytecode(reader, bytecode))
		return 0;
	for (int i = 0; !owner && i < MAX_CALLERS && (fp = stack_copy_word(stack, fp)); i++) {
		uint64_t shared = v8_field(heap, stack_copy_word(stack, fp - FRAME_CLOSURE),
					   heap->layout.function_shared);
		uint64_t script = v8_field(heap, shared, heap->layout.shared_script);

		if (script != searched)
			owner = v8_owners_search(&v8->owners, heap, bytecode, script);
		searched = script;
	}
	map_for_each(script, &v8->scripts.by_address)
		owner = owner ?: v8_owners_search(&v8->owners, heap, bytecode, script->key);
	return owner;
}

static uint64_t owner_of(const struct reader *reader, uint64_t bytecode)
{
	return v8_owners_recall(&reader->v8->owners, reader->heap, bytecode)
		       ?: owner_in_frame(reader, bytecode) ?: owner_in_scripts(reader, bytecode);
}

static const struct place *read_bytecode_place(const struct reader *reader, uint64_t key,
					       uint64_t bytecode, const struct v8_code *code,
					       int64_t offset)
{
	const struct v8_heap *heap = reader->heap;
	struct v8_call call = { .shared = owner_of(reader, bytecode) };

	if (!call.shared)
		return NULL;
	call.character =
		v8_position_at(heap, v8_field(heap, bytecode, heap->layout.bytecode_positions),
			       offset)
			.character;
	return add_place(reader, key, bytecode, code, &call, 1);
}

static const struct place *find_interpreted(const struct reader *reader)
{
	const struct slots *slots = &reader->slots;
	/* The frame counts it from the array's tagged address. */
	int64_t offset =
		(int64_t)v8_integer(slots->offset) + 1 - reader->heap->layout.bytecode_start;
	uint64_t key = slots->bytecode + v8_integer(slots->offset);

	if (!v8_is_object(slots->closure) || !v8_is_object(slots->bytecode) ||
	    !v8_is_integer(slots->offset) || offset < V8_ENTRY_OFFSET)
		return NULL;
	return known_place(reader, key)
		       ?: read_bytecode_place(reader, key, slots->bytecode, NULL, offset) ?: former_place(reader, key);
}

static const struct place *read_baseline(const struct reader *reader, const struct v8_code *code)
{
	const struct v8_heap *heap = reader->heap;
	uint64_t address = reader->query->address;

	/* Other code has taken its place, unless it is only the bytecode that has moved. */
	if (!reader->query->is_exact && reader->slots.bytecode != code->data &&
	    (is_bytecode(reader, reader->slots.bytecode) || !owner_in_frame(reader, code->data)))
		return NULL;
	return read_bytecode_place(
		reader, address, code->data, code,
		v8_baseline_offset(heap, v8_field(heap, code->object, heap->layout.code_positions),
				   code->data, address - code->start));
}

/*
 * If the frame's closure is now another function's, either it or the code has been replaced. It is
 * the closure if this function was here before.
 */
static const struct place *read_optimised(const struct reader *reader, const struct v8_code *code)
{
	const struct v8_heap *heap = reader->heap;
	uint64_t address = reader->query->address;
	const struct place *before = map_pointer(&reader->v8->places, address);
	struct v8_call calls[JIT_MAX_FRAMES];
	size_t count = 0;

	if (code->is_maglev && heap->layout.reads_maglev_exits && !reader->query->is_exact)
		count = v8_maglev_calls(heap, code, address, calls);
	count = count ?: v8_code_calls(heap, code, address, calls);
	if (!count)
		return NULL;

	uint64_t shared = calls[count - 1].shared;

	if (shared_of_closure(reader) != shared && !(before && before->shared == shared) &&
	    v8_type(heap, reader->slots.closure) == heap->layout.function_type)
		return NULL;
	return add_place(reader, address, 0, code, calls, count);
}

static bool describe(const struct reader *reader, const struct place *place, size_t kept,
		     struct jit_code *out)
{
	if (!place || kept + place->count > JIT_MAX_FRAMES)
		return false;
	for (size_t i = 0; i < place->count; i++)
		out->frames[kept + i] = jit_frames_get(reader->frames, place->functions[i]);
	out->count = kept + place->count;
	return true;
}

static bool find_function_code(const struct reader *reader, struct v8_code *code)
{
	return v8_code_find(reader->heap, reader->query->address, code) &&
	       (code->is_baseline || code->is_optimised);
}

static const struct place *read_compiled(const struct reader *reader, const struct v8_code *code)
{
	return code->is_baseline ? read_baseline(reader, code) : read_optimised(reader, code);
}

static const struct place *find_call(const struct reader *reader)
{
	struct v8_code code;

	if (!v8_is_object(reader->slots.closure))
		return NULL;

	const struct place *known = known_place(reader, reader->query->address);

	if (known)
		return known;
	/* V8 may run the interpreter from a copy, or from one for each function. */
	return (find_function_code(reader, &code) ? read_compiled(reader, &code)
						  : find_interpreted(reader))
		       ?: former_place(reader, reader->query->address);
}

static uint64_t pushed_word(const struct jit_query *query, size_t index)
{
	uint64_t address = query->registers->values[REG_SP] + 8 * index;

	return address < query->registers->values[REG_FP] ? stack_copy_word(query->stack, address)
							  : 0;
}

static const struct place *find_interrupted(struct reader *reader, const struct space *space,
					    struct rule *rule)
{
	const struct place *place = NULL;
	struct v8_code code;

	if (!find_function_code(reader, &code))
		return NULL;
	*rule = v8_code_rule(reader->heap, &code, reader->query->address);
	if (rule->kind == RULE_FRAME_POINTER) {
		place = read_compiled(reader, &code);
		/* It may have left its frame, and be working out how many arguments to drop. */
		if (place || !space_find(space, pushed_word(reader->query, 0)))
			return place;
		*rule = rule_for_frameless();
	}
	reader->slots = (struct slots){}; /* They are the caller's. */
	return read_compiled(reader, &code);
}

bool v8_find(void *state, const struct jit_process *process, const struct jit_query *query,
	     struct jit_code *out)
{
	struct reader reader = reader_for(state, process, query);

	out->rule = (struct rule){ .kind = RULE_FRAME_POINTER };
	out->has_generated_caller = false;
	return reader.v8->is_known &&
	       describe(&reader,
			query->is_exact ? find_interrupted(&reader, process->space, &out->rule)
					: find_call(&reader),
			0, out);
}

/* A builtin without a frame: the frame pointer is its caller's, whose address it has pushed. */
static const struct place *find_compiled_caller(struct reader reader, const struct space *space)
{
	struct jit_query call = *reader.query;

	call.is_exact = false;
	reader.query = &call;
	for (size_t i = 0; i < MAX_PUSHED_WORDS; i++) {
		call.address = pushed_word(&call, i) - 1;

		const struct mapping *mapping = space_find(space, call.address);
		const struct place *place = mapping && !mapping->file ? find_call(&reader) : NULL;

		/* In a frame of the builtin's own, it would be a stale word. */
		if (place && place->shared == shared_of_closure(&reader))
			return place;
	}
	return NULL;
}

void v8_amend_in_file(void *state, const struct jit_process *process, const struct jit_query *query,
		      struct jit_code *out)
{
	struct reader reader = reader_for(state, process, query);

	if (!reader.v8->is_known)
		return;

	const struct place *place = find_interpreted(&reader);

	if (!place && query->is_exact)
		place = find_compiled_caller(reader, process->space);
	/* A builtin that was interrupted stays, as what the function was doing. */
	describe(&reader, place, query->is_exact, out);
}
