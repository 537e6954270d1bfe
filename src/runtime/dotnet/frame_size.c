/* The runtime describes prologues as Windows does for x64, on Linux too. */
#include "runtime/dotnet/frame_size.h"

#include "base/arch.h"
#include "base/cursor.h"
#include "host/memory.h"

#ifdef ARCH_X86_64
#define HAS_UNWIND_INFO true
#else
#define HAS_UNWIND_INFO false
#endif

enum {
	VERSION = 1,
	VERSION_MASK = 7,
	MAX_CODES = 16,
	RBP = 5,
};

enum operation {
	PUSH,
	ALLOCATE_LARGE,
	ALLOCATE_SMALL,
};

uint32_t clr_frame_bytes(pid_t tid, uint64_t unwind_info)
{
	uint8_t info[4 + 2 * MAX_CODES];
	struct cursor cursor = cursor_over(info, memory_read(tid, unwind_info, info, sizeof(info)));
	uint32_t header = cursor_u32(&cursor), bytes = 8;
	size_t end = cursor.offset + 2 * (size_t)(header >> 16 & 0xff);

	if (!HAS_UNWIND_INFO || (header & VERSION_MASK) != VERSION)
		return 0;
	while (cursor.offset < end && !cursor.failed) {
		uint16_t code = cursor_u16(&cursor);
		uint32_t operation = code >> 8 & 0xf, operand = code >> 12;

		if (operation == PUSH && operand != RBP)
			bytes += 8;
		else if (operation == ALLOCATE_SMALL)
			bytes += 8 * (operand + 1);
		else if (operation == ALLOCATE_LARGE && !operand)
			bytes += 8 * cursor_u16(&cursor);
		else
			return 0;
	}
	return cursor.failed ? 0 : bytes;
}
