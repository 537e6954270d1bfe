/* Where each version of CPython keeps what we read. */
#pragma once

#include "base/error.h"
#include "runtime/runtime.h"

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

enum {
	PYTHON_GIL_BYTES = 208
};

/* Such as 11 for Python 3.11; 0 if the module has one before 3.8, and -1 if it has none. */
int python_minor_version(const struct module *module);

/*
 * Fills in the layout, and checks it against the live interpreter. While that has not started,
 * there is no error, and layout->gil is 0.
 */
struct error *python_read_layout(pid_t pid, const struct module *module, int minor,
				 struct python_layout *layout, struct python_objects *objects);
