/* The command line in an exec's event. */
#pragma once

#include "base/vec.h"
#include "bpf/bcc/execs.h"

struct exec_arguments {
	VEC(const char *) words; /* as in BCC: the path, and then the arguments after argv[0] */
	const char *argv0;       /* "" if it is not known */
	bool cut;
	char *storage;
};

/* `size` is the whole event's. Keeps `max_words` at most, or all for 0. */
void exec_arguments_init(struct exec_arguments *arguments, const struct exec_event *event,
			 size_t size, size_t max_words);
void exec_arguments_deinit(struct exec_arguments *arguments);

/* The words with blanks between, and "..." if some are missing. Still raw. The caller frees it. */
char *exec_arguments_join(const struct exec_arguments *arguments, bool quoted);
