/*
 * The Maglev compiler of V8 13.6 keeps no source positions. But for each call it records how to
 * rebuild the interpreter's frames, which names the functions and the bytecodes that they are at.
 */
#pragma once

#include "runtime/v8/code.h"

/* As v8_code_calls(). It gives 0 unless `address` is just before a return address. */
size_t v8_maglev_calls(const struct v8_heap *heap, const struct v8_code *code, uint64_t address,
		       struct v8_call calls[JIT_MAX_FRAMES]);
