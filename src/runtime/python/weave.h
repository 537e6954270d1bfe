/* Puts Python's frames among the native ones, in place of the interpreter's own. */
#pragma once

#include "runtime/python/code_objects.h"

/* `module` is the name of the interpreter's file. Returns whether every frame had its name. */
bool python_weave(struct code_objects *codes, const char *module,
		  const struct python_context *context, struct unwound *stack);
