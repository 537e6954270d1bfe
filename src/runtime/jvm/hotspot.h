/* Java's methods in the memory of a JVM: their names, and which one the interpreter is running. */
#pragma once

#include "runtime/jvm/hotspot_layout.h"
#include "unwind/rule.h"

struct hotspot {
	struct hotspot_layout layout;
	uint64_t interpreter_start, interpreter_size;
};

/* `jvm` is libjvm.so. Fails unless the JVM has started, and has every field that is needed. */
bool hotspot_init(struct hotspot *hotspot, const struct module *jvm, pid_t tid);
/* Looks again: a JVM that is starting gives back the room that its interpreter did not need. */
bool hotspot_find_interpreter(struct hotspot *hotspot, pid_t tid);

/* The method of a frame in the interpreter; 0 for other code, or a frame not yet built. */
uint64_t hotspot_method(const struct hotspot *hotspot, uint64_t address,
			const struct registers *registers, const struct stack_copy *stack);
/* "java.lang.Thread.run", or NULL if that is no method. Free it. */
char *hotspot_method_name(const struct hotspot *hotspot, pid_t tid, uint64_t method);
