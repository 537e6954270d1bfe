/* Reads the built-in objects of one Python process. What makes no sense reads as 0, or as empty. */
#pragma once

#include "base/vec.h"
#include "runtime/python/layouts.h"

/* Zero-initialise it, and set the first two. */
struct python_heap {
	struct runtime_process *process;
	struct python_objects offsets;
	struct map kinds; /* by the address of a type */
	struct map
		keys; /* by the hash of a key that was looked for: the str that it was last time */
};

enum object_kind {
	OBJECT_OTHER,
	OBJECT_NONE,
	OBJECT_TUPLE,
	OBJECT_CLASS,
	OBJECT_FUNCTION,
	OBJECT_DICT,
	OBJECT_SET,
	OBJECT_NAME, /* a str or an int */
	OBJECT_COROUTINE,
	OBJECT_GENERATOR,         /* laid out as a coroutine is; so is an asynchronous one */
	OBJECT_GENERATOR_WRAPPER, /* its first field is one of the last two */
	OBJECT_METHOD_WRAPPER,    /* its first field is a function */
};

struct dict_item {
	uint64_t key, value;
};

typedef VEC(struct dict_item) dict_items;
typedef VEC(uint64_t) object_list;

void python_heap_deinit(struct python_heap *heap);

/* The word at an offset that is given for a build with the GIL. */
uint64_t object_field(const struct python_heap *heap, uint64_t object, size_t offset);
enum object_kind object_kind(struct python_heap *heap, uint64_t object);

/* Writes characters of `width` 1, 2 or 4 as UTF-8, and a NUL. `out` needs 4 * count + 1 bytes. */
void python_text_to_utf8(const uint8_t *characters, size_t count, size_t width, char *out);
/* The start of a str, which the caller frees; or NULL. */
char *string_read(const struct python_layout *layout, pid_t pid, uint64_t string);

/* These two add to `out`. */
void dict_read(const struct python_heap *heap, uint64_t dict, dict_items *out);
void set_read(const struct python_heap *heap, uint64_t set, object_list *out);
uint64_t dict_find(struct python_heap *heap, uint64_t dict, const char *key);

/* For an instance of a plain class. */
uint64_t instance_attribute(struct python_heap *heap, uint64_t instance, const char *name);
