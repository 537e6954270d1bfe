/* What the BPF programs are told of CPython, and what they add to a record for it. */
#pragma once

#include <linux/types.h>

/* How to tell where C called the interpreter. */
enum python_entry_style {
	PYTHON_ENTERS_EACH_FRAME, /* up to 3.10, each Python frame has a C frame */
	PYTHON_ENTERS_BY_CFRAME,  /* in 3.11, a marked frame has a _PyCFrame on the C stack */
	PYTHON_ENTERS_BY_SHIM,    /* from 3.12, the marked frame is a dummy on the C stack */
};

/* Offsets in CPython's structs, after two addresses. An offset of a field that is absent is 0. */
struct python_layout {
	__u64 interpreters; /* of the pointer to the first */
	__u64 gil;          /* of the main interpreter's */
	__u16 interpreter_next, interpreter_threads, interpreter_gil;
	__u16 gil_holder;
	__u16 thread_id, thread_tid, thread_cframe, thread_frame;
	__u16 pthread_tid; /* in the C library's thread, where there is no thread_tid */
	__u16 cframe_frame, cframe_previous;
	__u16 frame_size; /* up to the end of the fields below */
	__u16 frame_code, frame_previous, frame_globals;
	__u16 frame_instruction; /* a pointer; or an index, if there is an instruction_size */
	__u16 frame_mark;        /* a byte that is `entry_mark` where C called the interpreter */
	__u16 frame_copy;        /* which of the code's copies this thread runs */
	__u16 code_instructions, code_copies;
	/* These, and all other offsets in objects, count from object_start(). */
	__u16 code_flags, code_first_line, code_file, code_short_name, code_name, code_lines;
	__u16 ascii_size, compact_size; /* of the headers of strings */
	__u8 string_state_shift;
	__u8 header_extra; /* a free-threaded build puts so many bytes before each object's type */
	__u8 instruction_size;
	__u8 entry_mark, entry_style;
};

#define PYTHON_MAX_FRAMES 256
#define PYTHON_CURSOR_WORDS 16
/* In place of an offset: the frames before this ran in the C frame that holds `code`. */
#define PYTHON_ENTRY 0x7fffffff

struct python_frame {
	__u64 code;
	__u32 fingerprint; /* tells the code object from a later one at its address */
	__s32 offset;      /* of the instruction, in bytes; negative before the first */
};

/* How far the search for the thread, and then the walk along its frames, has come. */
struct python_cursor {
	__u64 interpreter, thread, found, frame, cframe;
	__u64 code, globals; /* of the frame that the last step took, or 0 */
	__u32 fingerprint;
	__u32 several;                    /* interpreters: a thread may have a state in each */
	__u64 words[PYTHON_CURSOR_WORDS]; /* what was read last */
};

/* In a record, only `count` frames are there. */
struct python_context {
	struct python_cursor cursor;
	__u64 coroutine;  /* the frame of the outermost, or 0 */
	__u64 gil;        /* of the interpreter that the thread is in */
	__u32 gil_holder; /* the tid of the last to take it, as the process sees it */
	__u16 count;
	__u8 unreadable; /* the chain broke off */
	__u8 too_deep;
	struct python_frame frames[PYTHON_MAX_FRAMES]; /* innermost first */
};

#define PYTHON_TEXT_BYTES 256
#define PYTHON_TABLE_BYTES 1536

/* A str. Its width is 0 if it could not be copied whole. */
struct python_text {
	__u32 width, length;
	__u8 characters[PYTHON_TEXT_BYTES];
};

/* Sent when a code object is first seen, as it or its process may be gone a moment later. */
struct python_code_copy {
	__u64 code, globals;
	__u32 fingerprint, first_line;
	__u32 table_size, table_is_whole;
	struct python_text name, file;
	__u8 table[PYTHON_TABLE_BYTES];
};
