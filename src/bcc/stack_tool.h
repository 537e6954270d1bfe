/* What the four stack tools share: their common flags, and one recording. */
#pragma once

#include "bcc/stack_rows.h"
#include "record/recorder.h"

struct stack_tool {
	struct tool tool;
	struct stack_style style;
	struct recorder_options recorder;
	bool only_user_threads, only_kernel_threads;
	void (*on_start)(struct stack_tool *tool); /* optional */
};

/* Bits for `clash`. */
enum {
	CLASH_STACKS = 1 << 0,
	CLASH_THREADS = 1 << 1,
	CLASH_FOLDED = 1 << 2,
	CLASH_RATE = 1 << 3,
};

/* clang-format off */
/* `self` is a struct stack_tool *. */
#define STACK_OUTPUT_OPTIONS(self)                                                                \
	{ ARGUMENT("DURATION", "seconds to trace for (default: until Ctrl-C)"),                   \
	  .ns = &(self)->tool.duration_ns, .unit_ns = NS_PER_S },                                 \
	{ OPTION('f', "folded", NULL, "one line a stack, for flame graphs"),                      \
	  .flag = &(self)->style.folded, .clash = CLASH_FOLDED },                                 \
	{ OPTION(0, "stack-storage-size", "N", "needless: there is no limit to raise") }

#define STACK_CHOICE_OPTIONS(self)                                                                \
	{ OPTION('U', "user-stacks-only", NULL, "leave out kernel frames"),                       \
	  .flag = &(self)->style.only_user, .clash = CLASH_STACKS },                              \
	{ OPTION('K', "kernel-stacks-only", NULL, "leave out user frames"),                       \
	  .flag = &(self)->style.only_kernel, .clash = CLASH_STACKS },                            \
	{ OPTION('d', "delimited", NULL, "mark where user and kernel frames meet"),               \
	  .flag = &(self)->style.delimited }
/* clang-format on */

/* "PID 185", "all threads", ... The caller frees it. */
char *stack_tool_subject(const struct stack_tool *tool);
/* "user + kernel", "user" or "kernel". */
const char *stack_tool_stacks(const struct stack_tool *tool);
/* Records, under a banner that starts with `heading`, and warns of what was lost or is missing. */
struct error *stack_tool_record(struct stack_tool *tool, const char *heading, struct capture **out);
/* Whether the event is of a thread that the user asked for. */
bool stack_tool_wants(const struct stack_tool *tool, const struct capture *capture,
		      const struct capture_event *event);
