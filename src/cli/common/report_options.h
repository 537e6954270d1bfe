/* The options that shape a report, shared by the commands that print one. */
#pragma once

#include "base/command.h"
#include "render/format.h"

/* Zero-initialised, it asks for the text report on standard output. */
struct report_options {
	struct view_options view;
	enum profile_kind kind;
	const struct format *format; /* NULL: by the ending of `output` */
	const char *output;
	uint64_t top; /* 0: the default */
};

/* For getopt_long(): ends in a zero entry, and every value is from 0x200 to 0x2ff. */
extern const struct option report_long_options[];
/* The lines of --help for them. */
extern const char report_options_help[];

/* Takes one of report_long_options. */
struct error *report_options_parse(struct report_options *options, int option, const char *value);
/* Finds what is wrong with the options before a recording is spent on them. */
struct error *report_options_check(const struct report_options *options);
struct error *report_write(const struct capture *capture, const struct report_options *options);
void report_options_deinit(struct report_options *options);
