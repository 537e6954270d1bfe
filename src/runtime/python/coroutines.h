/* Reads a coroutine that is not running, and the chain of those that it awaits. */
#pragma once

#include "runtime/python/code_objects.h"

enum {
	MAX_AWAIT_DEPTH = 64
};

enum coroutine_state {
	COROUTINE_NEW,
	COROUTINE_SUSPENDED,
	COROUTINE_OTHER, /* running, ended or unreadable */
};

/* A word of the process, which stays as it is while a task stays where it is. */
struct watched_word {
	uint64_t address, value;
};

typedef VEC(struct watched_word) watched_words;

struct await_chain {
	enum coroutine_state state; /* of the outermost */
	uint64_t frame;             /* of the outermost */
	uint64_t innermost;         /* frame */
	size_t count;
	struct python_frame frames[MAX_AWAIT_DEPTH]; /* outermost first */
};

/* Adds to `watched` what the chain was read from. */
void await_chain_read(struct code_objects *codes, uint64_t coroutine, struct await_chain *out,
		      watched_words *watched);
