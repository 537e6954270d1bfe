/* The table of CPython's versions. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "bpf/runtime_layout.h"

/* How an instance of a class keeps its attributes. */
enum python_attributes {
	ATTRIBUTES_IN_DICT,   /* up to 3.10 */
	ATTRIBUTES_BEFORE,    /* 3.11: a pointer to the values, or one to a dict, before it */
	ATTRIBUTES_TAGGED,    /* 3.12: one tagged pointer to either */
	ATTRIBUTES_FOLLOWING, /* from 3.13: the values follow it, unless there is a dict */
};

/* How a suspended frame tells where its stack of values ends. */
enum python_stack_end {
	STACK_END_POINTER,
	STACK_END_DEPTH, /* 3.10: a count from f_valuestack */
	STACK_END_INDEX, /* 3.11 to 3.13: a count from localsplus */
};

enum python_line_format {
	LINES_BY_START,  /* co_lnotab, up to 3.9 */
	LINES_BY_LENGTH, /* 3.10 */
	LINES_WITH_COLUMNS,
};

/* What only user space needs, besides struct python_layout. */
struct python_objects {
	int minor;
	uint64_t code_type; /* the address of PyCode_Type */
	uint16_t interpreter_modules;
	/* Only where a code object has no qualified name. */
	uint16_t function_code, function_name, function_dict;
	uint16_t generator_frame;            /* a pointer up to 3.10, and then the frame itself */
	uint16_t generator_state;            /* in the frame in 3.10, and absent before */
	int8_t state_created, state_running; /* the states between them are suspended */
	uint16_t frame_values, frame_values_end;
	uint16_t frame_locals;
	uint16_t future_state, tuple_items;
	uint16_t type_keys; /* the names of the attributes that its instances share */
	enum python_stack_end stack_end;
	enum python_attributes attributes;
	enum python_line_format line_format;
};

/* From 3.13, _Py_DebugOffsets gives what may change between one version's builds. */
struct python_debug_words {
	uint8_t interpreter_modules, interpreter_gil;
	uint8_t thread_frame, thread_id, thread_tid;
	uint8_t frame_mark, frame_copy, code_copies, code_instructions;
};

struct python_version {
	struct python_layout layout;
	struct python_objects objects;
	uint16_t runtime_interpreters; /* 0 if the debug words tell */
	uint16_t runtime_gil;          /* 0 where each interpreter points to its own */
	struct python_debug_words debug;
};

/* False if it is not known. */
bool python_find_version(int minor, struct python_version *out);
