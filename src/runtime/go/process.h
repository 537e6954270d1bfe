/* What the parts of the Go runtime's reader share about one process. */
#pragma once

#include "runtime/go/layout.h"
#include "runtime/runtime.h"

struct address_range {
	uint64_t start, size;
};

/* The names of locks and channels. They are forgotten now and then, as the heap is reused. */
struct go_names {
	struct address_range globals[2]; /* that may hold pointers; empty without a symbol table */
	struct map pointers;             /* a heap address -> that of a global that points to it */
	struct map numbers;              /* an address -> its name in `text`, or 0 for none */
	struct intern text;
	uint64_t read_ns;
};

struct goroutines {
	VEC(struct goroutine_slot) slots; /* as in runtime.allgs, which only grows */
	size_t next;                      /* of this round */
	size_t alive;                     /* so far in this round */
	uint64_t round_ns;                /* when the last round ended, or 0 */
};

struct go_process {
	struct runtime_process *process;
	uint64_t bias;
	bool understood; /* the layout is known */
	struct go_layout layout;
	struct goroutines goroutines;
	struct go_names names;
	uint8_t argument_proofs[3]; /* see awaited.c */
	uint8_t *stack;             /* room for the copy of one */
};

/* stacks.c: unwinds a goroutine from where it stopped. `bytes` are from context->sp up. */
void go_unwind_stopped(const struct go_process *go, const struct go_context *context,
		       const uint8_t *bytes, uint64_t time_ns, struct unwound *out);
/* stacks.c: goes on from a system stack into that of the goroutine that it works for. */
void go_join_stacks(const struct go_process *go, const struct go_context *context,
		    const uint8_t *bytes, uint64_t time_ns, struct unwound *stack);
/*
 * stacks.c: gives inlined functions frames of their own, with their caller's stack pointer, and
 * leaves out the wrappers that the compiler made.
 */
void go_expand_inlined(const struct go_process *go, struct unwound *stack);

/* callbacks.c: puts C's frames below each call that it made into Go. `system` holds them. */
void go_insert_callers_in_c(const struct go_process *go, uint64_t callback_sp,
			    const struct stack_copy *system, uint64_t time_ns,
			    struct unwound *stack);
/* callbacks.c: the same for a goroutine that stays where it is meanwhile. */
void go_read_callers_in_c(const struct go_process *go, uint64_t callback_sp, uint64_t time_ns,
			  struct unwound *stack);
/* callbacks.c: as go_context has it, for a goroutine that is parked. */
uint64_t go_parked_callback_sp(const struct go_process *go, uint64_t g,
			       const struct unwound *stack);

/* A socket's address as text. */
struct endpoint {
	char text[112];
};

/* awaited.c: finds what `g`, whose stack is in go->stack, waits for. `ends` is room for names. */
void go_find_awaited(struct go_process *go, uint64_t g, const struct go_context *context,
		     uint64_t now_ns, struct endpoint ends[2], struct task_place *place);
void go_names_deinit(struct go_names *names);

/* goroutines.c: as in struct runtime. */
enum look_result go_look_at_goroutines(void *state, const struct task_sink *sink,
				       uint64_t deadline_ns, size_t *count);
void go_end_goroutines(void *state, const struct task_sink *sink, uint64_t end_ns);
