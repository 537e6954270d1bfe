/* What the BPF programs are told of CPython, and what they add to a record for it. */
#pragma once

#include <linux/types.h>

/* Offsets in CPython's structs, after two addresses. */
struct python_layout {
	__u64 interpreters; /* of the pointer to the first */
	__u64 gil;          /* of the main interpreter's */
	__u16 interpreter_next, interpreter_threads;
	__u16 thread_next, thread_id, thread_tid;
	__u16 thread_frame;                  /* before 3.13, it points to a _PyCFrame */
	__u16 cframe_frame, cframe_previous; /* 0 from 3.13 on */
	__u16 frame_code, frame_previous, frame_instruction;
	__u16 frame_mark; /* a byte that is `entry_mark` where C called the interpreter */
	__u16 code_first_line, code_name, code_instructions;
	__u8 entry_mark;
	__u8 entry_is_shim; /* from 3.12 on, the marked frame is a dummy on the C stack */
};

/* In struct _gil_runtime_state. */
#define PYTHON_GIL_HOLDER 8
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
	__u64 words[PYTHON_CURSOR_WORDS]; /* what was read last */
};

/* In a record, only `count` frames are there. */
struct python_context {
	struct python_cursor cursor;
	__u32 gil_holder; /* the tid of the last to take it, as the process sees it */
	__u16 count;
	__u8 unreadable; /* the chain broke off */
	__u8 too_deep;
	struct python_frame frames[PYTHON_MAX_FRAMES]; /* innermost first */
};
