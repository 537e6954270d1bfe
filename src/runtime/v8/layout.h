/* Where one build of V8 keeps what is read here. Offsets are from an object's untagged address. */
#pragma once

#include "unwind/module.h"

#define V8_MODULES "libnode.so* node*"

enum {
	V8_MAX_BYTECODES = 256,
	V8_OPERAND_SCALES = 3,
};

/* All but the last part are exported as v8dbg_* constants, though not by every version. */
struct v8_layout {
	int32_t function_type, shared_type, script_type, scope_type, bytecode_type, code_type;
	int32_t stream_type, interpreter_data_type;
	int32_t function_shared, shared_name, shared_script, scope_first_local, bytecode_start;
	int32_t baseline_kind;

	int32_t code_data, code_positions, code_flags, code_size;
	int32_t code_start;  /* 0 where the instructions are part of the Code object */
	int32_t header_size; /* of the object that holds the instructions */
	int32_t bytecode_positions;
	int32_t deopt_literals, deopt_shared, deopt_inlinings; /* indexes */
	int32_t position_flag_bits;
	bool wraps_deopt_shared, reads_maglev_exits;

	uint32_t bytecode_count; /* 0 if the sizes are not known */
	uint8_t bytecode_sizes[V8_OPERAND_SCALES * V8_MAX_BYTECODES];
};

struct v8_version {
	uint32_t major, minor;
};

/* False if the module does not hold V8, or its memory cannot be read. */
bool v8_version_read(const struct module *module, pid_t tid, struct v8_version *out);
/* False for a version or a kind of build that is not known. */
bool v8_layout_read(const struct module *module, pid_t tid, struct v8_version version,
		    struct v8_layout *out);
