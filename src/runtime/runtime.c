#include "runtime/runtime.h"

#include "base/units.h"
#include "host/memory.h"

#define MAX_SETTINGS_BYTES (256 * KIB)

const struct frame unknown_frame = { "[unknown]", "", "", .kind = FRAME_MARKER };
const struct frame truncated_frame = { "[truncated]", "", "", .kind = FRAME_MARKER };

bool runtime_read(pid_t pid, uint64_t address, void *out, size_t size)
{
	if (memory_read(pid, address, out, size) == size)
		return true;
	memset(out, 0, size);
	return false;
}

uint64_t runtime_read_word(pid_t pid, uint64_t address)
{
	uint64_t word;

	runtime_read(pid, address, &word, sizeof(word));
	return word;
}

bool runtime_has_setting(pid_t tid, const char *setting)
{
	static const char *const files[] = { "cmdline", "environ" };
	_cleanup_free_ char *text = xmalloc(MAX_SETTINGS_BYTES);

	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		size_t length = file_read_proc(tid, files[i], text, MAX_SETTINGS_BYTES);

		for (size_t at = 0; at < length; at++)
			if (text[at] == '_') /* Node takes either. */
				text[at] = '-';
		if (memmem(text, length, setting, strlen(setting)))
			return true;
	}
	return false;
}

bool unwound_push(struct unwound *stack, const struct frame *frame, uint64_t stack_pointer)
{
	if (stack->depth == UNWIND_MAX_DEPTH) {
		stack->frames[stack->depth - 1] = &truncated_frame;
		stack->end = STACK_TOO_DEEP;
		return false;
	}
	stack->stack_pointers[stack->depth] = stack_pointer;
	stack->frames[stack->depth++] = frame;
	return true;
}

void unwound_copy(struct unwound *to, const struct unwound *from)
{
	to->end = from->end;
	to->depth = from->depth;
	for (size_t i = 0; i < from->depth; i++) {
		to->frames[i] = from->frames[i];
		to->stack_pointers[i] = from->stack_pointers[i];
	}
}
