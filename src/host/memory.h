/* Reads a traced program's memory without stopping it. What it holds may change meanwhile. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* Returns how many bytes it read: those before the first page that is not there, or 0. */
size_t memory_read(pid_t tid, uint64_t address, void *out, size_t size);
/* An unsigned number of up to 8 bytes, or 0 if it cannot be read. */
uint64_t memory_peek(pid_t tid, uint64_t address, size_t size);
