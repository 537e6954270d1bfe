#include "runtime/v8/layout.h"

#include "host/memory.h"

#define BYTECODE_SIZES "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE"

/*
 * What the constants leave out or misstate. From src/objects/code.h, bytecode-array.tq,
 * deoptimization-data.h and src/codegen/source-position-table.cc, as seen in each version's heap.
 */
static const struct {
	struct v8_version version;
	int32_t data, positions, flags, size, start, header_size;
	int32_t bytecode_positions, literals, shared, inlinings, position_flag_bits;
	bool wraps_shared, reads_maglev_exits;
} versions[] = {
	{ { 10, 2 }, 16, 24, 48, 40, 0, 128, 32, 2, 6, 7, 1, false, false }, /* Node 18 */
	{ { 11, 3 }, 16, 24, 48, 56, 40, 16, 32, 2, 6, 7, 1, false, false }, /* 20 */
	{ { 12, 4 }, 8, 16, 48, 52, 40, 32, 24, 2, 6, 7, 1, false, false },  /* 22 */
	{ { 13, 6 }, 8, 16, 52, 56, 40, 32, 24, 3, 7, 8, 1, true, true },    /* 24 */
	{ { 14, 1 }, 8, 16, 52, 56, 40, 32, 24, 3, 7, 8, 2, true, false },   /* 25 */
	{ { 14, 6 }, 8, 16, 52, 56, 40, 32, 24, 3, 7, 8, 2, true, false },   /* 26 */
};

#define FIELD(name) offsetof(struct v8_layout, name)

/* From tools/gen-postmortem-metadata.py. A field's name ends in its C++ type, which changes. */
static const struct {
	size_t field;
	const char *names[3];
} constants[] = {
	{ FIELD(function_type), { "type_JSFunction__JS_FUNCTION_TYPE" } },
	{ FIELD(shared_type), { "type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE" } },
	{ FIELD(script_type), { "type_Script__SCRIPT_TYPE" } },
	{ FIELD(scope_type), { "type_ScopeInfo__SCOPE_INFO_TYPE" } },
	{ FIELD(bytecode_type), { "type_BytecodeArray__BYTECODE_ARRAY_TYPE" } },
	{ FIELD(code_type), { "type_Code__CODE_TYPE" } },
	{ FIELD(stream_type),
	  { "type_InstructionStream__INSTRUCTION_STREAM_TYPE", "type_Code__CODE_TYPE" } },
	{ FIELD(interpreter_data_type), { "type_InterpreterData__INTERPRETER_DATA_TYPE" } },
	{ FIELD(function_shared), { "class_JSFunction__shared__SharedFunctionInfo" } },
	{ FIELD(shared_name),
	  { "class_SharedFunctionInfo__name_or_scope_info__Tagged_NameOrScopeInfoT_",
	    "class_SharedFunctionInfo__name_or_scope_info__Tagged_Object_",
	    "class_SharedFunctionInfo__name_or_scope_info__Object" } },
	{ FIELD(shared_script),
	  { "class_SharedFunctionInfo__script__Tagged_HeapObject_",
	    "class_SharedFunctionInfo__script_or_debug_info__HeapObject" } },
	{ FIELD(scope_first_local), { "scopeinfo_idx_first_vars" } },
	{ FIELD(bytecode_start), { "class_BytecodeArray__data__uintptr_t" } },
	{ FIELD(baseline_kind), { "CodeKindBaseline" } },
};

static bool read_number(const struct module *module, pid_t tid, const char *symbol, void *out)
{
	uint64_t address;

	return module_find_symbol(module, symbol, &address, NULL) &&
	       memory_read(tid, address, out, sizeof(int32_t)) == sizeof(int32_t);
}

static bool read_constant(const struct module *module, pid_t tid, const char *name, void *out)
{
	_cleanup_free_ char *symbol = xasprintf("v8dbg_%s", name);

	return read_number(module, tid, symbol, out);
}

bool v8_version_read(const struct module *module, pid_t tid, struct v8_version *out)
{
	return read_number(module, tid, "_ZN2v88internal7Version6major_E", &out->major) &&
	       read_number(module, tid, "_ZN2v88internal7Version6minor_E", &out->minor);
}

static bool read_constants(const struct module *module, pid_t tid, struct v8_layout *out)
{
	int32_t tagged_size;

	/* A build with compressed pointers has other offsets throughout. */
	if (!read_constant(module, tid, "TaggedSize", &tagged_size) || tagged_size != 8)
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(constants); i++) {
		const char *const *names = constants[i].names;
		bool found = false;

		for (size_t j = 0; !found && j < ARRAY_SIZE(constants[i].names) && names[j]; j++)
			found = read_constant(module, tid, names[j],
					      (char *)out + constants[i].field);
		if (!found)
			return false;
	}
	return true;
}

static void read_bytecode_sizes(const struct module *module, pid_t tid, struct v8_layout *out)
{
	uint64_t address, size;

	if (module_find_symbol(module, BYTECODE_SIZES, &address, &size) &&
	    size <= sizeof(out->bytecode_sizes) &&
	    memory_read(tid, address, out->bytecode_sizes, size) == size)
		out->bytecode_count = size / V8_OPERAND_SCALES;
}

bool v8_layout_read(const struct module *module, pid_t tid, struct v8_version version,
		    struct v8_layout *out)
{
	for (size_t i = 0; i < ARRAY_SIZE(versions); i++) {
		if (memcmp(&versions[i].version, &version, sizeof(version)) != 0)
			continue;
		*out = (struct v8_layout){
			.code_data = versions[i].data,
			.code_positions = versions[i].positions,
			.code_flags = versions[i].flags,
			.code_size = versions[i].size,
			.code_start = versions[i].start,
			.header_size = versions[i].header_size,
			.bytecode_positions = versions[i].bytecode_positions,
			.deopt_literals = versions[i].literals,
			.deopt_shared = versions[i].shared,
			.deopt_inlinings = versions[i].inlinings,
			.position_flag_bits = versions[i].position_flag_bits,
			.reads_maglev_exits = versions[i].reads_maglev_exits,
			.wraps_deopt_shared = versions[i].wraps_shared,
		};
		read_bytecode_sizes(module, tid, out);
		return read_constants(module, tid, out);
	}
	return false;
}
