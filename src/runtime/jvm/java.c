#include "runtime/jvm/java.h"

#include <sys/param.h>

#include "base/units.h"
#include "runtime/jvm/hotspot_rule.h"

#define FIRST_SEEK_INTERVAL_NS NS_PER_MS
#define LAST_SEEK_INTERVAL_NS (2 * NS_PER_S)
/* Classes are unloaded and code is freed, and the memory of both is used again. */
#define METHODS_KEPT_NS (200 * NS_PER_MS)
#define CALL_TRUSTED_NS (500 * NS_PER_MS)
#define MAX_CALLS 50000

#ifdef ARCH_X86_64
#define HAS_RULES true
#else
#define HAS_RULES false
#endif

struct jvm {
	struct hotspot hotspot;
	struct hotspot_cache cache;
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
	pid_t tid;
};

void java_seek(struct java *java, const struct space *space, pid_t tid, uint64_t time_ns)
{
	struct module module;
	struct hotspot hotspot;

	if (java->jvm || time_ns < java->seek_ns)
		return;
	/* A JVM runs some generated code before it has an interpreter. */
	java->seek_interval_ns =
		MIN(2 * java->seek_interval_ns ?: FIRST_SEEK_INTERVAL_NS, LAST_SEEK_INTERVAL_NS);
	java->seek_ns = time_ns + java->seek_interval_ns;
	for (size_t at = 0; module_next(space, &at, &module);) {
		if (strcmp(module.object->module, "libjvm.so") != 0 ||
		    !hotspot_init(&hotspot, &module, tid))
			continue;
		java->jvm = xcalloc(1, sizeof(*java->jvm));
		java->jvm->hotspot = hotspot;
		java->reads_compiled_code =
			HAS_RULES &&
			hotspot_cache_init(&java->jvm->cache, &java->jvm->hotspot.layout, tid);
		return;
	}
}

/* Returns the function's number, or 0. */
static uint32_t name_method(const struct reader *reader, uint64_t method)
{
	struct java *java = reader->java;
	_cleanup_free_ char *name = hotspot_method_name(&java->jvm->hotspot, reader->tid, method);

	java->has_virtual_threads |= name && strstr(name, "java.lang.VirtualThread.run");
	return jit_frames_add(reader->frames, name);
}

/* Returns 0 unless the frame is the interpreter's. */
static uint32_t name_interpreted(const struct reader *reader, const struct jit_query *query)
{
	struct java *java = reader->java;

	if (query->time_ns > java->methods_until_ns) {
		java->methods_until_ns = query->time_ns + METHODS_KEPT_NS;
		map_deinit(&java->methods);
		hotspot_find_interpreter(&java->jvm->hotspot, reader->tid);
	}

	uint64_t method =
		hotspot_method(&java->jvm->hotspot, query->address, query->registers, query->stack);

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
	size_t count = hotspot_methods_of_call(&reader->java->jvm->cache, reader->tid, blob,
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
	    !hotspot_find_blob(&java->jvm->cache, reader->tid, query->address, &blob))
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

	if (!hotspot_find_blob(&reader->java->jvm->cache, reader->tid, query->address, &blob))
		return false;

	uint32_t function = blob.method && query->address >= blob.trampolines
				    ? jit_frames_add(reader->frames, "[stub trampoline]")
				    : name_blob(reader, &blob);

	return describe(reader, &function, 1,
			hotspot_rule_at_interrupt(&blob, reader->tid, query->registers), out);
}

bool java_find(struct java *java, struct jit_frames *frames, pid_t tid,
	       const struct jit_query *query, struct jit_code *out)
{
	const struct reader reader = { java, frames, tid };

	if (!java->jvm)
		return false;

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

void java_forget(struct java *java)
{
	map_deinit(&java->methods);
	forget_calls(java);
}

void java_deinit(struct java *java)
{
	java_forget(java);
	free(java->jvm);
}
