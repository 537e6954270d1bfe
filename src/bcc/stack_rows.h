/* Sums a capture's events by stack, and prints them as BCC's blocks, folded lines or JSON. */
#pragma once

#include "bcc/tool.h"
#include "capture/capture.h"
#include "host/kallsyms.h"

enum stack_layout {
	LAYOUT_OFF_CPU,
	LAYOUT_OFF_WAKE,
	LAYOUT_WAKEUP,
	LAYOUT_PROFILE, /* the values are samples; in the others, nanoseconds */
};

struct stack_style {
	enum stack_layout layout;
	bool only_user, only_kernel;
	bool folded, delimited, offsets, addresses, annotated;
};

struct stack_row {
	const char *text; /* all that comes before the value */
	json_t *object;   /* with --json */
	uint64_t value;
};

/* Set the first three, and zero the rest. */
struct stack_rows {
	const struct tool *tool;
	const struct stack_style *style;
	const struct capture *capture;

	VEC(struct stack_row) rows; /* by the number of their text */
	struct intern texts;
	struct intern keys; /* the ids that events' rows are made from */
	struct map row_of_key;
	struct kernel_addresses kernel;
};

void stack_rows_add(struct stack_rows *rows, const struct capture_event *event, uint64_t value);
/* A row for the samples that found a CPU idle. */
void stack_rows_add_idle(struct stack_rows *rows, unsigned int cpu, uint64_t samples);
/* Smallest first. Nothing may be added afterwards. */
void stack_rows_print(struct stack_rows *rows);
void stack_rows_deinit(struct stack_rows *rows);
