/* The table of CPython's versions. */
#pragma once

#include "runtime/python/layouts.h"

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
