/* Source files, lines and inlined calls, from the DWARF of one object at a time. */
#pragma once

#include "unwind/object.h"

struct dwarf_file {
	struct elf_subset subset;
	Dwarf *dwarf;
};

struct unit_range {
	uint64_t start, end;
	Dwarf_Off unit;
};

/* Zero-initialise it. */
struct line_reader {
	const struct object *object;
	struct dwarf_file main, shared;
	VEC(struct unit_range) ranges;
	struct arena text; /* of the last answer */
};

/* As unwinder_source_lines(). */
size_t line_reader_read(struct line_reader *reader, const struct frame *frame,
			struct source_line *lines, size_t max_lines);
/* Leaves it empty and ready for use. */
void line_reader_deinit(struct line_reader *reader);
