#include "record/stack_copy.h"

#include <stdbool.h>
#include <string.h>
#include <sys/param.h>

#include "host/memory.h"

static size_t left_in_page(uint64_t address)
{
	return STACK_PAGE_BYTES - address % STACK_PAGE_BYTES;
}

size_t stack_restore_blanks(const struct stack_record *record, const uint8_t *copy, uint8_t *out)
{
	size_t taken = 0, size = 0;

	for (size_t page = 0; page < SPARSE_STACK_PAGES && taken < record->stack_size; page++) {
		size_t part = left_in_page(record->stack_address + size);

		if (record->blank_pages[page / 64] >> page % 64 & 1) {
			memset(out + size, 0, part);
		} else {
			part = MIN(part, record->stack_size - taken);
			memcpy(out + size, copy + taken, part);
			taken += part;
		}
		size += part;
	}
	return size;
}

static bool is_blank(const uint8_t *page)
{
	return !page[0] && !memcmp(page, page + 1, STACK_PAGE_BYTES - 1);
}

/* As in the kernel, blank pages do not count against the limit. */
static size_t count_blank_bytes(const struct stack_record *record, const uint8_t *stack,
				size_t size)
{
	size_t blank_bytes = 0;

	for (size_t at = left_in_page(record->stack_address); at + STACK_PAGE_BYTES <= size;
	     at += STACK_PAGE_BYTES)
		blank_bytes += is_blank(stack + at) ? STACK_PAGE_BYTES : 0;
	return blank_bytes;
}

size_t stack_copy_asleep(const struct stack_record *record, uint8_t *out)
{
	const size_t most = MAX(record->stack_size, MIN(record->stack_extent, SPARSE_STACK_BYTES));
	size_t readable = 0, wanted = record->stack_size;

	for (size_t offset = 0; offset < wanted;) {
		uint64_t address = record->stack_address + offset;
		size_t got = memory_read((pid_t)record->header.thread.tid, address, out + offset,
					 wanted - offset);

		if (got) {
			readable = offset += got;
			wanted = MIN(most,
				     record->stack_size + count_blank_bytes(record, out, offset));
		} else if (offset) {
			break;
		} else {
			/* The red zone may reach into a guard page. */
			offset = MIN(left_in_page(address), wanted);
			memset(out, 0, offset);
		}
	}
	return readable;
}
