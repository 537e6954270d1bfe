/* The options that shape a report, shared by the commands that print one. */
#pragma once

#include "base/units.h"
#include "command/command.h"
#include "render/format.h"

/* Zero-initialised, it asks for the text report on standard output. */
struct report_options {
	struct view_options view;
	enum profile_kind kind;
	const char *since, *until; /* as typed */
	const char *format;        /* NULL: by the ending of `output` */
	const char *output;
	uint64_t top, memory; /* 0: the default */
};

/* The row for -o, where that is no capture. */
#define OPTION_OUTPUT(options)                                                                  \
	OPTION('o', "output", "FILE", "write there; without --format, its ending chooses one"), \
		.text = &(options)->output

/* Too small a sample misjudges waits, such as those of long polls. Tests need one all the same. */
#define MIN_REPORT_MEMORY (getenv("WALLPROF_TEST_TINY_MEMORY") ? KIB : 32 * MIB)

/* The row for --memory. */
#define OPTION_MEMORY(options)                                                                \
	OPTION(0, "memory", "SIZE", "sample a capture that would take more than about this"), \
		.by_default = "300M", .bytes = &(options)->memory, .min = MIN_REPORT_MEMORY,  \
		.max = 1024 * GIB

/* --format, --top and the filters. */
void report_options_add(struct command_line *line, struct report_options *options);
void report_options_add_filters(struct command_line *line, struct report_options *options);
/* Reads --since and --until as times from the start of one capture. */
struct error *report_options_read_range(struct report_options *options);
/* Finds what is wrong with the options before a recording is spent on them. */
struct error *report_options_check(const struct report_options *options);
/* Both after report_options_read_range(). */
struct capture_budget report_budget(const struct report_options *options);
struct error *report_load(const char *path, const struct report_options *options,
			  struct capture **out);
struct error *report_write(const struct capture *capture, const struct report_options *options);
void report_options_deinit(struct report_options *options);
