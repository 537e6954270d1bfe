#include "host/memory.h"

#include <sys/uio.h>

size_t memory_read(pid_t tid, uint64_t address, void *out, size_t size)
{
	const struct iovec local = { out, size }, remote = { (void *)(uintptr_t)address, size };
	ssize_t got = process_vm_readv(tid, &local, 1, &remote, 1, 0);

	return got > 0 ? got : 0;
}

uint64_t memory_peek(pid_t tid, uint64_t address, size_t size)
{
	uint64_t value = 0;

	return memory_read(tid, address, &value, size) == size ? value : 0;
}
