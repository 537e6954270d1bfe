/* What can be probed in one ELF file. Addresses are the file's own. */
#pragma once

#include "probe/decode.h"
#include "runtime/runtime.h"

struct usdt {
	const char *provider, *name;
	uint64_t address, semaphore; /* the latter may be 0 */
};

/* Says which functions are of interest. Their names are valid only during the call. */
struct function_filter {
	bool (*wants)(const void *context, const struct function *function);
	const void *context;
};

struct region {
	uint64_t start, end;
};

struct binary {
	struct object *object;
	const struct elf_file *file;
	function_list functions;   /* by address; an alias is an entry of its own */
	VEC(struct region) others; /* the functions that the filter left out, by address */
	struct function_filter filter;
	VEC(struct usdt) usdts;
	struct cfi *cfi;
	struct task_layout tasks;
	struct arena arena;
};

/* Borrows the object, which must have a file. */
void binary_init(struct binary *binary, struct object *object);
/* The same, but need not list what the filter does not want. A large file's names take a lot. */
void binary_init_filtered(struct binary *binary, struct object *object,
			  struct function_filter filter);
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
