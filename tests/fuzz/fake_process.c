#include "fake_process.h"

#include <errno.h>
#include <sys/param.h>
#include <sys/uio.h>

#include "unwind/module.h"

FAKE_FUNCTION(process_vm_readv);
FAKE_FUNCTION(module_find_symbol);

static struct cursor fake_memory;
static const struct fake_symbol *fake_symbols;

void fake_process_begin(const uint8_t *memory, size_t size, const struct fake_symbol *symbols)
{
	fake_memory = cursor_over(memory, size);
	fake_symbols = symbols;
}

void fake_process_end(void)
{
	fake_process_begin(NULL, 0, NULL);
}

/* As the kernel does, it stops at the first byte that is not there. */
ssize_t fake_process_vm_readv(pid_t pid, const struct iovec *local, unsigned long local_count,
			      const struct iovec *remote, unsigned long remote_count,
			      unsigned long flags)
{
	_cleanup_vec_ fuzz_bytes found = {};
	size_t done = 0;

	if (pid != FAKE_PID)
		return real_process_vm_readv(pid, local, local_count, remote, remote_count, flags);
	for (size_t i = 0, wanted = 0; i < remote_count && found.count == wanted; i++) {
		struct cursor cursor = fake_memory;

		cursor_seek(&cursor, (uintptr_t)remote[i].iov_base - FAKE_BASE);
		fuzz_append(&found, cursor.bytes + cursor.offset,
			    MIN(remote[i].iov_len, cursor_left(&cursor)));
		wanted += remote[i].iov_len;
	}
	for (size_t i = 0; i < local_count && done < found.count; i++) {
		size_t size = MIN(local[i].iov_len, found.count - done);

		memcpy(local[i].iov_base, found.items + done, size);
		done += size;
	}
	errno = EFAULT;
	return done ? (ssize_t)done : -1;
}

bool fake_module_find_symbol(const struct module *module, const char *name, uint64_t *address,
			     uint64_t *size)
{
	if (!fake_symbols)
		return real_module_find_symbol(module, name, address, size);
	for (const struct fake_symbol *symbol = fake_symbols; symbol->name; symbol++) {
		if (strcmp(symbol->name, name) != 0)
			continue;
		*address = FAKE_BASE + symbol->offset;
		if (size)
			*size = fake_memory.size;
		return true;
	}
	return false;
}

uint64_t fake_place(fuzz_bytes *memory, const void *data, size_t size)
{
	while (memory->count % 8)
		vec_push(memory, 0);
	fuzz_append(memory, data, size);
	return FAKE_BASE + memory->count - size;
}

uint64_t fake_text(fuzz_bytes *memory, const char *text)
{
	return fake_place(memory, text, strlen(text) + 1);
}

void fake_set(fuzz_bytes *memory, uint64_t address, uint64_t word)
{
	memcpy(memory->items + address - FAKE_BASE, &word, sizeof(word));
}
