/* Objects in V8's heap, by their tagged addresses. Any of them may have moved or died. */
#pragma once

#include "runtime/v8/layout.h"

struct v8_heap {
	struct v8_layout layout;
	pid_t tid;
	struct map *fixed_maps; /* the types of the maps that never move or die */
};

/* Free `bytes`. It is NULL if they could not be read. */
struct v8_bytes {
	uint8_t *bytes;
	size_t size;
};

static inline void v8_bytes_deinit(struct v8_bytes *bytes)
{
	free(bytes->bytes);
}

#define _cleanup_v8_bytes_ _cleanup_(v8_bytes_deinit)

static inline bool v8_is_object(uint64_t word)
{
	return (word & 3) == 1;
}

/* A small integer is the upper half of its word. */
static inline bool v8_is_integer(uint64_t word)
{
	return !(uint32_t)word;
}

static inline int32_t v8_integer(uint64_t word)
{
	return (int32_t)(word >> 32);
}

/* Each gives 0 if `object` is none, or cannot be read. */
uint64_t v8_field(const struct v8_heap *heap, uint64_t object, int64_t offset);
uint32_t v8_field32(const struct v8_heap *heap, uint64_t object, int64_t offset);
/* Of an array, within its length. A weak reference is given as a strong one. */
uint64_t v8_element(const struct v8_heap *heap, uint64_t array, int64_t index);

/* The instance type that a map gives its objects, or -1. */
int v8_type_of_map(const struct v8_heap *heap, uint64_t map);
int v8_type(const struct v8_heap *heap, uint64_t object);
bool v8_is_string(const struct v8_heap *heap, uint64_t object);

/* The bytes of an array that has its length first, and its bytes from `start` on. */
struct v8_bytes v8_array_bytes(const struct v8_heap *heap, uint64_t array, int32_t start);
struct v8_bytes v8_byte_array(const struct v8_heap *heap, uint64_t array);

typedef void v8_character_sink(void *context, uint16_t character);

/* Gives the UTF-16 units in order. False unless it is a whole string of at most `limit`. */
bool v8_string_each(const struct v8_heap *heap, uint64_t string, uint32_t limit,
		    v8_character_sink *sink, void *context);
/* A name or a path in UTF-8, or NULL if it is empty or none. Free it. */
char *v8_text(const struct v8_heap *heap, uint64_t string);
