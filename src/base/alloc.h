/*
 * Allocation that cannot fail: out of memory ends the program with one line. A size that comes
 * from untrusted input must therefore be bounded before it gets here.
 */
#pragma once

#include <stdarg.h>
#include <stddef.h>

#include "base/cleanup.h"

#define _never_null_ __attribute__((returns_nonnull, warn_unused_result))

_never_null_ void *xmalloc(size_t size);
_never_null_ void *xcalloc(size_t count, size_t size);
_never_null_ void *xreallocarray(void *old, size_t count, size_t size);
_never_null_ char *xstrdup(const char *text);
_never_null_ char *xstrndup(const char *text, size_t max_length);
_never_null_ _printf_(1, 2) char *xasprintf(const char *format, ...);
_never_null_ _printf_(1, 0) char *xvasprintf(const char *format, va_list arguments);

/* Memory with stable addresses that is freed all at once. Zero-initialise it. */
struct arena {
	struct arena_block *newest;
};

/* Returns zeroed memory, aligned to 8 bytes. */
_never_null_ void *arena_alloc(struct arena *arena, size_t size);
/* Copies `size` bytes and adds a NUL after them. */
_never_null_ char *arena_copy(struct arena *arena, const void *bytes, size_t size);
_never_null_ char *arena_strdup(struct arena *arena, const char *text);
_never_null_ _printf_(2, 3) char *arena_printf(struct arena *arena, const char *format, ...);
void arena_deinit(struct arena *arena);

/* In a function that ends in `format, ...`: the text that they make, for the caller to free. */
#define FORMAT_ARGUMENTS(format)                              \
	({                                                    \
		va_list arguments_;                           \
		va_start(arguments_, format);                 \
		char *text_ = xvasprintf(format, arguments_); \
		va_end(arguments_);                           \
		text_;                                        \
	})
