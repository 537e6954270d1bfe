#include "runtime/jvm/java.h"

#include "base/units.h"
#include "runtime/jvm/collections.h"
#include "runtime/jvm/hotspot_rule.h"

/* An agent can replace a method with no collection to tell of it. */
#define METHOD_TRUSTED_NS NS_PER_S
/* Short of a collection, the sweeper takes several passes to free code that was on a stack. */
#define CALL_TRUSTED_NS (50 * NS_PER_MS)
#define MAX_CALLS 50000
#define MAX_METHODS 50000
#define BYTECODE_REGISTER 13 /* r13 */

_Static_assert((int)HOTSPOT_MAX_PLACES <= JIT_MAX_FRAMES, "each place is a frame");

struct java {
	struct hotspot hotspot;
	struct hotspot_cache cache;
	struct collections collections;
	struct map methods; /* by their addresses */
	struct map calls;   /* what is known of each return address */
	uint64_t interpreter_until_ns;
	bool reads_compiled_code;
};

struct method {
	struct hotspot_method read; /* has no name if the address is no method's */
	uint64_t read_ns;
	struct map functions; /* their numbers, by bytecode */
};

struct call {
	uint64_t blob, blob_name, checked_ns, sampled_ns;
	uint32_t compile_id, count, saved_pc_offset;
	bool is_deopt_handler;
	struct rule rule;
	uint32_t functions[];
};

struct reader {
	struct java *java;
	struct jit_frames *frames;
	pid_t tid;
	uint64_t time_ns;
};

/* NULL unless the module is a JVM that has started. */
static struct java *java_create(const struct module *module, pid_t tid)
{
	struct hotspot hotspot;

	if (strcmp(module->object->module, "libjvm.so") != 0 ||
	    !hotspot_init(&hotspot, module, tid))
		return NULL;

	struct java *java = xcalloc(1, sizeof(*java));

	java->hotspot = hotspot;
	java->reads_compiled_code =
		HOTSPOT_HAS_RULES && hotspot_cache_init(&java->cache, &java->hotspot.layout, tid);
	return java;
}

const struct hotspot *java_hotspot(const struct java *java)
{
	return &java->hotspot;
}

void *java_open(const struct jit_process *process)
{
	struct module module;
	struct java *java = NULL;

	for (size_t at = 0; !java && module_next(process->space, &at, &module);)
		java = java_create(&module, process->owner->tid);
	return java;
}

bool java_reads_compiled_code(const void *state)
{
	const struct java *java = state;

	return java && java->reads_compiled_code;
}

static void forget_methods(struct java *java)
{
	map_for_each(entry, &java->methods) {
		struct method *method = entry->pointer;

		hotspot_method_deinit(&method->read);
		map_deinit(&method->functions);
		free(method);
	}
	map_deinit(&java->methods);
}

/* Only a collection unloads a class, whose memory may then go to another. */
static struct method *find_method(const struct reader *reader, uint64_t address)
{
	struct java *java = reader->java;
	const struct hotspot_layout *layout = &java->hotspot.layout;

	if (java->methods.count == MAX_METHODS)
		forget_methods(java);
	collections_update(&java->collections, layout, reader->tid, reader->time_ns);

	struct map_entry *entry = map_insert(&java->methods, address);
	struct method *method = entry->pointer ?: (entry->pointer = xcalloc(1, sizeof(*method)));
	struct hotspot_method read;

	if (method->read.name && method->read_ns >= java->collections.until_ns &&
	    reader->time_ns < method->read_ns + METHOD_TRUSTED_NS)
		return method;
	/* What is known still serves once the process has gone. */
	if (!hotspot_method_init(&read, layout, reader->tid, address) &&
	    !hotspot_peek(layout, reader->tid, 0, JAVA_VERSION, 4))
		return method;
	hotspot_method_deinit(&method->read);
	map_deinit(&method->functions);
	method->read = read;
	method->read_ns = java->collections.looked_ns;
	return method;
}

/* Returns the function's number, or 0. */
static uint32_t name_bytecode(const struct reader *reader, struct method *method, uint32_t bytecode)
{
	const struct hotspot_method *read = &method->read;

	if (!read->name)
		return 0;

	struct map_entry *entry = map_insert(&method->functions, bytecode);

	if (!entry->value) {
		uint32_t line = hotspot_method_line(read, &reader->java->hotspot.layout, bytecode);

		entry->value = jit_frames_add_line(
			reader->frames, &(struct jit_name){ read->name, read->file, line },
			"[jit]");
	}
	return entry->value;
}

/* A frame notes its bytecode only when it calls. While it runs, a register has it. */
static uint32_t find_bytecode(const struct hotspot *hotspot, const struct hotspot_method *method,
			      const struct jit_query *query)
{
	const uint64_t *values = query->registers->values;
	uint64_t noted = stack_copy_word(query->stack, values[REG_FP] - hotspot->bytecode_below_fp);

	if (HOTSPOT_HAS_RULES && query->is_exact &&
	    values[BYTECODE_REGISTER] - method->code < method->code_size)
		return values[BYTECODE_REGISTER] - method->code;
	return noted - method->code < method->code_size ? noted - method->code
							: HOTSPOT_NO_BYTECODE;
}

/* Returns 0 unless the frame is the interpreter's. */
static uint32_t name_interpreted(const struct reader *reader, const struct jit_query *query)
{
	struct java *java = reader->java;
	struct hotspot *hotspot = &java->hotspot;

	if (query->time_ns > java->interpreter_until_ns) {
		java->interpreter_until_ns = query->time_ns + 200 * NS_PER_MS;
		hotspot_find_interpreter(hotspot, reader->tid);
	}

	uint64_t address =
		hotspot_interpreted_method(hotspot, query->address, query->registers, query->stack);

	if (!address || (java->reads_compiled_code && query->is_exact &&
			 !hotspot_interpreter_has_frame(hotspot, query->registers, query->stack)))
		return 0;

	struct method *method = find_method(reader, address);
	uint32_t bytecode = find_bytecode(hotspot, &method->read, query);

	/* In a version that is not known, only a frame that bears out its method has its name. */
	if (bytecode == HOTSPOT_NO_BYTECODE && method->read.code_size &&
	    !hotspot_version_is_known(&hotspot->layout))
		return 0;
	return name_bytecode(reader, method, bytecode);
}

/* Names the places in a blob, or for none the blob itself. Returns how many names. */
static size_t name_places(const struct reader *reader, const struct hotspot_blob *blob,
			  const struct hotspot_place *places, size_t count, uint32_t *functions)
{
	for (size_t i = 0; i < count; i++)
		functions[i] = name_bytecode(reader, find_method(reader, places[i].method),
					     places[i].bytecode);
	if (count)
		return count;

	_cleanup_free_ char *stub = blob->method ? NULL : xasprintf("[stub %s]", blob->name);

	*functions = stub ? jit_frames_add(reader->frames, stub)
			  : name_bytecode(reader, find_method(reader, blob->method),
					  HOTSPOT_NO_BYTECODE);
	return 1;
}

static struct call *read_call(const struct reader *reader, const struct hotspot_blob *blob,
			      uint64_t return_address)
{
	struct hotspot_place places[HOTSPOT_MAX_PLACES];
	size_t count = hotspot_places_of_call(&reader->java->cache, reader->tid, blob,
					      return_address, places);
	struct call *call = xmalloc(sizeof(*call) + (count ?: 1) * sizeof(*call->functions));

	*call = (struct call){ .blob = blob->address,
			       .blob_name = blob->name_address,
			       .compile_id = blob->compile_id,
			       .saved_pc_offset = blob->saved_pc_offset,
			       .is_deopt_handler = return_address == blob->deopt_handlers[0] ||
						   return_address == blob->deopt_handlers[1],
			       .rule = hotspot_rule_at_call(blob) };
	call->count = name_places(reader, blob, places, count, call->functions);
	return call;
}

static bool is_current(const struct reader *reader, const struct call *call)
{
	/* A name that could not be read may be readable now. */
	for (size_t i = 0; i < call->count; i++)
		if (!call->functions[i])
			return false;
	return hotspot_blob_lives(&reader->java->cache, reader->tid, call->blob, call->blob_name,
				  call->compile_id);
}

static void forget_calls(struct java *java)
{
	map_for_each(entry, &java->calls)
		free(entry->pointer);
	map_deinit(&java->calls);
}

/* A sample trusts what was seen to be there after it, or just before with no collection since. */
static const struct call *find_call(const struct reader *reader, const struct jit_query *query)
{
	struct java *java = reader->java;
	struct call *call = map_pointer(&java->calls, query->address);
	struct hotspot_blob blob;

	collections_update(&java->collections, &java->hotspot.layout, reader->tid, query->time_ns);
	if (call && (query->time_ns <= call->checked_ns ||
		     (query->time_ns <= call->sampled_ns + CALL_TRUSTED_NS &&
		      java->collections.until_ns <= call->checked_ns && !java->collections.active)))
		return call;
	if (!call || !is_current(reader, call)) {
		if (!hotspot_find_blob(&java->cache, reader->tid, query->address, &blob))
			return NULL;
		if (java->calls.count == MAX_CALLS)
			forget_calls(java);
		call = read_call(reader, &blob, query->address + 1);

		struct map_entry *entry = map_insert(&java->calls, query->address);

		free(entry->pointer);
		entry->pointer = call;
	}
	call->checked_ns = java->collections.looked_ns;
	call->sampled_ns = query->time_ns;
	return call;
}

static const struct call *find_true_call(const struct reader *reader, const struct jit_query *query)
{
	const struct call *call = find_call(reader, query);
	struct jit_query original = *query;

	if (!call || !call->is_deopt_handler)
		return call;

	uint64_t blob = call->blob;
	uint64_t slot = query->registers->values[REG_SP] + call->saved_pc_offset;

	original.address = stack_copy_word(query->stack, slot) - 1;
	call = find_call(reader, &original);
	return call && call->blob == blob ? call : find_call(reader, query);
}

static bool describe(const struct reader *reader, const uint32_t *functions, size_t count,
		     struct rule rule, struct jit_code *out)
{
	for (size_t i = 0; i < count; i++)
		out->frames[i] = jit_frames_get(reader->frames, functions[i]);
	out->count = count;
	out->rule = rule;
	/* Native code enters Java through a stub that keeps a frame pointer. */
	out->has_generated_caller = rule.kind == RULE_RECIPES;
	return true;
}

static bool find_interrupted(const struct reader *reader, const struct jit_query *query,
			     struct jit_code *out)
{
	const struct hotspot_cache *cache = &reader->java->cache;
	struct hotspot_place places[HOTSPOT_MAX_PLACES];
	uint32_t functions[HOTSPOT_MAX_PLACES];
	struct hotspot_blob blob;
	size_t count = 1;

	if (!hotspot_find_blob(cache, reader->tid, query->address, &blob))
		return false;
	if (blob.method && query->address >= blob.trampolines)
		*functions = jit_frames_add(reader->frames, "[stub trampoline]");
	else
		count = name_places(
			reader, &blob, places,
			hotspot_places_near(cache, reader->tid, &blob, query->address, places),
			functions);
	return describe(reader, functions, count,
			hotspot_rule_at_interrupt(&blob, reader->tid, query->registers), out);
}

bool java_find(void *state, const struct jit_process *process, const struct jit_query *query,
	       struct jit_code *out)
{
	struct java *java = state;
	const struct reader reader = { java, process->frames, process->owner->tid, query->time_ns };
	uint32_t interpreted = name_interpreted(&reader, query);

	if (interpreted)
		return describe(&reader, &interpreted, 1,
				HOTSPOT_HAS_RULES ? hotspot_interpreter_rule()
						  : (struct rule){ .kind = RULE_FRAME_POINTER },
				out);
	if (!java->reads_compiled_code)
		return false;
	if (query->is_exact)
		return find_interrupted(&reader, query, out);

	const struct call *call = find_true_call(&reader, query);

	return call && describe(&reader, call->functions, call->count, call->rule, out);
}

void java_forget(void *state)
{
	struct java *java = state;

	forget_methods(java);
	forget_calls(java);
}

void java_close(void *state)
{
	java_forget(state);
	free(state);
}
