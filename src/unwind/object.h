/* One ELF file of code, shared by all processes that map it. Each part is read on first use. */
#pragma once

#include "symbols/debuginfod.h"
#include "symbols/files.h"
#include "symbols/notes.h"
#include "symbols/symtab.h"
#include "unwind/cfi.h"
#include "unwind/code_source.h"

/* All that is known about one code address. */
struct site {
	struct frame frame;
	struct rule rule;
	bool lacks_table;  /* the rule is only a default, and the code may tell a better one */
	bool has_symbol;   /* so the frame's function_offset is true */
	bool follows_call; /* valid once `call_checked` */
	bool call_checked;
	/* From the code, by whether the pc is a return address. NULL until it is needed. */
	const struct rule *inferred[2];
};

/* In the order that they are tried. */
enum symbol_source {
	SOURCE_DYNSYM,
	SOURCE_SYMTAB,
	SOURCE_EMBEDDED,
	SOURCE_DEBUG_FILE,
	SOURCE_COUNT,
};

enum cfi_source {
	CFI_EH_FRAME,
	CFI_DEBUG_FRAME,
	CFI_SOURCE_COUNT,
};

struct object {
	struct object_store *store;
	uint64_t identity;
	const char *path, *module, *build_id;
	struct file_owner owner; /* the latest process to map it */
	size_t users;
	uint64_t idle_order;

	struct elf_file *file; /* NULL if it is no ELF file, or has been closed */
	struct elf_file *embedded, *debug;
	bool debug_sought;
	struct table_account account; /* of all three files */
	struct symtab symtabs[SOURCE_COUNT];
	size_t symtab_count; /* of those set up */
	struct cfi *cfis[CFI_SOURCE_COUNT];
	size_t cfi_count;
	const struct code_source *source; /* what a language runtime knows of the file, or NULL */
	void *source_state;
	bool source_sought;

	struct map sites;  /* by file offset */
	struct map sought; /* symbols, by the number of their name in `names` */
	struct intern names;
	struct arena arena;
};

/* Zero-initialise it, and set `notes`. */
struct object_store {
	struct notes *notes;
	struct debuginfod servers;
	struct map by_identity;
	VEC(struct object *) objects;
	size_t idle_count; /* of those that are open and have no user */
	uint64_t next_idle_order;
	uint64_t swept_ns, swept_idle_order; /* as of the last sweep */
	size_t table_bytes;                  /* the total of the objects' accounts */
};

/* Zero-initialise it. */
struct object_lines {
	const struct object *object;
	struct line_table table;
};

/* Leaves it empty and ready for use. */
void object_lines_deinit(struct object_lines *lines);

/* Where the file cannot be read, the object still gives frames, as `module+0xoffset`. */
struct object *object_acquire(struct object_store *store, const struct file_owner *owner,
			      const struct map_region *region, uint64_t mapped_ns);
/* Frames outlive the last user, until object_store_trim(). */
void object_release(struct object *object);
/* Closes the objects that have had no user for a moment. Their sites stay. Cheap to repeat. */
void object_store_sweep(struct object_store *store, uint64_t now_ns);
/* Forgets every site, and the objects that have no user. */
void object_store_trim(struct object_store *store);
void object_store_deinit(struct object_store *store);

/* The site at an offset in the file. For a return address, ask for the byte before it. */
const struct site *object_site(struct object *object, uint64_t offset);
/* For a site that lacks a table: what the instructions tell, or else the site's own rule. */
const struct rule *object_inferred_rule(struct object *object, uint64_t offset, bool is_return);
/* Whether a return address can lie just after the byte at this offset. */
bool object_may_return_after(struct object *object, uint64_t offset);
/* The demangled name of the symbol that holds the address, or NULL. Free it. */
char *object_symbol_name(struct object *object, enum symbol_kind kind, uint64_t address,
			 uint64_t *start);
/* Finds a symbol by its exact name, in the file's own addresses. Slow: keep the answer. */
bool object_find_symbol(struct object *object, const char *name, uint64_t *address, uint64_t *size);
/* As unwinder_source_lines(). `last` keeps the DWARF of the object that was asked last. */
size_t object_source_lines(struct object *object, const struct frame *frame,
			   struct object_lines *last, struct source_line *lines, size_t max_lines);
/* The separate debug file, or NULL. */
struct elf_file *object_debug_file(struct object *object);
/* Frees what was read from the file, and closes it. Sites stay. */
void object_close(struct object *object);
