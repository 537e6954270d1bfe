#include "runtime/jvm/java.h"

#include "base/units.h"
#include "runtime/jvm/hotspot.h"
#include "runtime/jvm/hotspot_rule.h"

/* Classes are unloaded and code is freed, and the memory of both is used again. */
#define METHODS_KEPT_NS (200 * NS_PER_MS)
#define CALL_TRUSTED_NS (500 * NS_PER_MS)
#define MAX_CALLS 50000

#ifdef ARCH_X86_64
#define HAS_RULES true
#else
#define HAS_RULES false
#endif

struct java {
	struct hotspot hotspot;
	struct hotspot_cache cache;
	struct map methods; /* function numbers, by the method's address */
	struct map calls;   /* what is known of each return address */
	uint64_t methods_until_ns;
	bool reads_compiled_code, has_virtual_threads;
};

struct call {
	uint64_t blob, trusted_until_ns;
	uint32_t compile_id, count, saved_pc_offset;
	bool is_deopt_handler;
	struct rule rule;
	uint32_t functions[];
};

struct reader {
	struct java *java;
	struct jit_frames *frames;
	struct notes *notes;
	pid_t pid, tid;
};

void *java_open(const struct jit_process *process)
{
	pid_t tid = process->owner->tid;
	struct module module;
	struct hotspot hotspot;

	for (size_t at = 0; module_next(process->space, &at, &module);) {
		if (strcmp(module.object->module, "libjvm.so") != 0 ||
		    !hotspot_init(&hotspot, &module, tid))
			continue;

		struct java *java = xcalloc(1, sizeof(*java));

		java->hotspot = hotspot;
		java->reads_compiled_code =
			HAS_RULES && hotspot_cache_init(&java->cache, &java->hotspot.layout, tid);
		return java;
	}
	return NULL;
}

bool java_reads_compiled_code(const void *state)
{
	const struct java *java = state;

	return java && java->reads_compiled_code;
}

static void note_virtual_threads(const struct reader *reader)
{
	if (!reader->java->has_virtual_threads)
		notes_add(
			reader->notes,
			"Java process %d has virtual threads, whose waits block no thread and are "
			"not shown; `jcmd %d Thread.dump_to_file FILE` lists them",
			reader->pid, reader->pid);
	reader->java->has_virtual_threads = true;
}

/* Returns the function's number, or 0. */
static uint32_t name_method(const struct reader *reader, uint64_t method)
{
	struct java *java = reader->java;
	_cleanup_free_ char *name = hotspot_method_name(&java->hotspot, reader->tid, method);

	if (name && strstr(name, "java.lang.VirtualThread.run"))
		note_virtual_threads(reader);
	return jit_frames_add(reader->frames, name);
}

/* Returns 0 unless the frame is the interpreter's. */
static uint32_t name_interpreted(const struct reader *reader, const struct jit_query *query)
{
	struct java *java = reader->java;

	if (query->time_ns > java->methods_until_ns) {
		java->methods_until_ns = query->time_ns + METHODS_KEPT_NS;
		map_deinit(&java->methods);
		hotspot_find_interpreter(&java->hotspot, reader->tid);
	}

	uint64_t method =
		hotspot_method(&java->hotspot, query->address, query->registers, query->stack);

	if (!method || (java->reads_compiled_code && query->is_exact &&
			!hotspot_interpreter_has_frame(query->registers, query->stack)))
		return 0;
	if (!map_find(&java->methods, method))
		map_insert(&java->methods, method)->value = name_method(reader, method);
	return map_value(&java->methods, method);
}

static uint32_t name_blob(const struct reader *reader, const struct hotspot_blob *blob)
{
	if (blob->method)
		return name_method(reader, blob->method);

	_cleanup_free_ char *name = xasprintf("[stub %s]", blob->name);

	return jit_frames_add(reader->frames, name);
}

static struct call *read_call(const struct reader *reader, const struct hotspot_blob *blob,
			      uint64_t return_address)
{
	uint64_t methods[JIT_MAX_FRAMES];
	size_t count = hotspot_methods_of_call(&reader->java->cache, reader->tid, blob,
					       return_address, methods, ARRAY_SIZE(methods));
	size_t inlined = count ? count - 1 : 0;
	struct call *call = xmalloc(sizeof(*call) + (inlined + 1) * sizeof(*call->functions));

	*call = (struct call){ .blob = blob->address,
			       .compile_id = blob->compile_id,
			       .count = inlined + 1,
			       .saved_pc_offset = blob->saved_pc_offset,
			       .is_deopt_handler = return_address == blob->deopt_handlers[0] ||
						   return_address == blob->deopt_handlers[1],
			       .rule = hotspot_rule_at_call(blob) };
	for (size_t i = 0; i < inlined; i++)
		call->functions[i] = name_method(reader, methods[i]);
	call->functions[inlined] = name_blob(reader, blob);
	return call;
}

static bool is_current(const struct call *call, const struct hotspot_blob *blob)
{
	/* A name that could not be read may be readable now. */
	for (size_t i = 0; i < call->count; i++)
		if (!call->functions[i])
			return false;
	return call->blob == blob->address && call->compile_id == blob->compile_id;
}

static void forget_calls(struct java *java)
{
	map_for_each(entry, &java->calls)
		free(entry->pointer);
	map_deinit(&java->calls);
}

static const struct call *find_call(const struct reader *reader, const struct jit_query *query)
{
	struct java *java = reader->java;
	struct call *call = map_pointer(&java->calls, query->address);
	struct hotspot_blob blob;

	/* What is known still serves once the process has gone. */
	if ((call && query->time_ns < call->trusted_until_ns) ||
	    !hotspot_find_blob(&java->cache, reader->tid, query->address, &blob))
		return call;
	if (!call || !is_current(call, &blob)) {
		if (java->calls.count == MAX_CALLS)
			forget_calls(java);
		call = read_call(reader, &blob, query->address + 1);

		struct map_entry *entry = map_insert(&java->calls, query->address);

		free(entry->pointer);
		entry->pointer = call;
	}
	call->trusted_until_ns = query->time_ns + CALL_TRUSTED_NS;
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

/* The JVM records what it inlined only at calls, so an interrupted method stands alone. */
static bool find_interrupted(const struct reader *reader, const struct jit_query *query,
			     struct jit_code *out)
{
	struct hotspot_blob blob;

	if (!hotspot_find_blob(&reader->java->cache, reader->tid, query->address, &blob))
		return false;

	uint32_t function = blob.method && query->address >= blob.trampolines
				    ? jit_frames_add(reader->frames, "[stub trampoline]")
				    : name_blob(reader, &blob);

	return describe(reader, &function, 1,
			hotspot_rule_at_interrupt(&blob, reader->tid, query->registers), out);
}

bool java_find(void *state, const struct jit_process *process, const struct jit_query *query,
	       struct jit_code *out)
{
	struct java *java = state;
	const struct reader reader = { java, process->frames, process->notes, process->owner->pid,
				       process->owner->tid };
	uint32_t interpreted = name_interpreted(&reader, query);

	if (interpreted)
		return describe(&reader, &interpreted, 1,
				HAS_RULES ? hotspot_interpreter_rule()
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

	map_deinit(&java->methods);
	forget_calls(java);
}

void java_close(void *state)
{
	java_forget(state);
	free(state);
}
