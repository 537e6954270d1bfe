#include "base/alloc.h"

#include <string.h>
#include <sys/param.h>

enum {
	ARENA_FIRST_BLOCK = 1024,
	ARENA_LARGEST_BLOCK = 256 * 1024
};

struct arena_block {
	struct arena_block *older;
	size_t used, size;
	char bytes[];
};

static void *or_exit(void *memory)
{
	if (memory)
		return memory;
	fputs("wallprof: out of memory\n", stderr);
	quick_exit(1);
}

void *xmalloc(size_t size)
{
	return or_exit(malloc(size ?: 1));
}

void *xcalloc(size_t count, size_t size)
{
	return or_exit(calloc(count ?: 1, size ?: 1));
}

void *xreallocarray(void *old, size_t count, size_t size)
{
	return or_exit(reallocarray(old, count ?: 1, size ?: 1));
}

char *xstrdup(const char *text)
{
	return or_exit(strdup(text));
}

char *xstrndup(const char *text, size_t max_length)
{
	return or_exit(strndup(text, max_length));
}

char *xvasprintf(const char *format, va_list arguments)
{
	char *text;

	return or_exit(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *xasprintf(const char *format, ...)
{
	return FORMAT_ARGUMENTS(format);
}

void *arena_alloc(struct arena *arena, size_t size)
{
	struct arena_block *block = arena->newest;

	size = roundup(size, 8);
	if (!block || block->size - block->used < size) {
		size_t grown =
			block ? MIN(block->size * 2, ARENA_LARGEST_BLOCK) : ARENA_FIRST_BLOCK;

		block = xcalloc(1, sizeof(*block) + MAX(size, grown));
		block->size = MAX(size, grown);
		block->older = arena->newest;
		arena->newest = block;
	}
	block->used += size;
	return block->bytes + block->used - size;
}

char *arena_copy(struct arena *arena, const void *bytes, size_t size)
{
	char *copy = arena_alloc(arena, size + 1);

	return size ? memcpy(copy, bytes, size) : copy;
}

char *arena_strdup(struct arena *arena, const char *text)
{
	return arena_copy(arena, text, strlen(text));
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
	_cleanup_free_ char *text = FORMAT_ARGUMENTS(format);

	return arena_strdup(arena, text);
}

void arena_deinit(struct arena *arena)
{
	while (arena->newest) {
		struct arena_block *block = arena->newest;

		arena->newest = block->older;
		free(block);
	}
}
