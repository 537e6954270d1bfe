/* Looks inside a watched process, for the code that understands a language runtime. */
#pragma once

#include "unwind/jit_source.h"
#include "unwind/module.h"
#include "unwind/unwinder.h"

/* Changes when the pid execs or is reused, and is 0 for an unknown one. */
uint64_t unwinder_program_serial(struct unwinder *unwinder, pid_t pid);
/* As module_next(). */
bool unwinder_next_module(struct unwinder *unwinder, pid_t pid, size_t *position,
			  struct module *out);
/* The frame of a code address, or NULL. For a return address, ask for the byte before it. */
const struct frame *unwinder_frame_at(struct unwinder *unwinder, pid_t pid, uint64_t address);
/* Asks the process's runtime about a frame of generated code. False if it does not know it. */
bool unwinder_find_generated(struct unwinder *unwinder, pid_t pid, const struct jit_query *query,
			     struct jit_code *out);
/* For telling the user what is missing, through unwinder_take_note(). */
struct notes *unwinder_notes(struct unwinder *unwinder);
