/* Java's methods in the memory of a JVM: their names and lines, and which one is interpreted. */
#pragma once

#include "base/cursor.h"
#include "runtime/jvm/hotspot_layout.h"
#include "unwind/rule.h"

/* Whether the frames of this machine's compiled code can be walked. */
#ifdef ARCH_X86_64
#define HOTSPOT_HAS_RULES true
#else
#define HOTSPOT_HAS_RULES false
#endif

enum {
	HOTSPOT_MAX_NUMBER_BYTES = 5,
	HOTSPOT_SYMBOL_SIZE = 401,
	HOTSPOT_NO_BYTECODE = UINT16_MAX + 1,
};

struct hotspot {
	struct hotspot_layout layout;
	uint64_t interpreter_start, interpreter_size;
	uint32_t bytecode_below_fp; /* where an interpreted frame says how far it has come */
};

struct hotspot_place {
	uint64_t method;
	uint32_t bytecode; /* an offset, or HOTSPOT_NO_BYTECODE */
};

struct hotspot_method {
	char *name;               /* "java.lang.Thread.run" */
	char *file;               /* "java/lang/Thread.java", or NULL */
	uint64_t code, code_size; /* its bytecodes; a native method has none */
	uint8_t *lines;
	size_t lines_size;
};

/* `jvm` is libjvm.so. Fails unless the JVM has started, and has every field that is needed. */
bool hotspot_init(struct hotspot *hotspot, const struct module *jvm, pid_t tid);
/* Looks again: a JVM that is starting gives back the room that its interpreter did not need. */
bool hotspot_find_interpreter(struct hotspot *hotspot, pid_t tid);

static inline bool hotspot_is_interpreter(const struct hotspot *hotspot, uint64_t address)
{
	return address - hotspot->interpreter_start < hotspot->interpreter_size;
}

/* The method of a frame in the interpreter; 0 for other code, or a frame not yet built. */
uint64_t hotspot_interpreted_method(const struct hotspot *hotspot, uint64_t address,
				    const struct registers *registers,
				    const struct stack_copy *stack);

/* Fails if that is no method. */
bool hotspot_method_init(struct hotspot_method *method, const struct hotspot_layout *layout,
			 pid_t tid, uint64_t address);
void hotspot_method_deinit(struct hotspot_method *method);
/* 0 if the method has no lines. For HOTSPOT_NO_BYTECODE, its first. */
uint32_t hotspot_method_line(const struct hotspot_method *method,
			     const struct hotspot_layout *layout, uint32_t bytecode);

/* These fill HOTSPOT_SYMBOL_SIZE bytes at most. A class's name has slashes: "java/lang/Thread". */
bool hotspot_class_name(const struct hotspot_layout *layout, pid_t tid, uint64_t class, char *out);
bool hotspot_pool_text(const struct hotspot_layout *layout, pid_t tid, uint64_t pool,
		       uint64_t index, char *out);

/* A number of one of the JVM's compressed streams. */
uint32_t hotspot_read_number(const struct hotspot_layout *layout, struct cursor *cursor);
