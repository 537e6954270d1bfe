/* What can be probed in one ELF file. Addresses are the file's own. */
#pragma once

#include "probe/decode.h"
#include "runtime/runtime.h"

struct usdt {
	const char *provider, *name;
	uint64_t address, semaphore; /* the latter may be 0 */
};

struct binary {
	struct object *object;
	const struct elf_file *file;
	function_list functions; /* by address; an alias is an entry of its own */
	VEC(struct usdt) usdts;
	struct cfi *cfi;
	struct task_layout tasks;
	struct arena arena;
};

struct region {
	uint64_t start, end;
};

/* Borrows the object, which must have a file. */
void binary_init(struct binary *binary, struct object *object);
void binary_deinit(struct binary *binary);

/* The function, or the part of one, that holds the address. */
bool binary_region_at(const struct binary *binary, uint64_t address, struct region *out);
/* Appends to `out`. False unless the whole region is valid instructions. */
bool binary_decode(const struct binary *binary, struct region region, instruction_list *out);
/* Whether the unwind table says that the function has its frame on the stack at that address. */
bool binary_has_frame_at(const struct binary *binary, uint64_t address);
/* Whether the instruction's slot is that of the function's return address, or nothing says. */
bool binary_may_touch_return_address(const struct binary *binary,
				     const struct instruction *instruction);
/* Where the bytes of an address are in the file. */
bool binary_offset(const struct binary *binary, uint64_t address, uint64_t *offset);
