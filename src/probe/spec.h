/* What the user asked to time. */
#pragma once

#include <regex.h>

#include "base/error.h"
#include "probe/binary.h"

enum spec_kind {
	SPEC_FUNCTION,
	SPEC_USDT,
	SPEC_POSTGRES,
	SPEC_MYSQL,
	SPEC_LOCKS, /* the functions of probe/holds.h */
};

/* Zero-initialise it. */
struct spec {
	enum spec_kind kind;
	const char *text;
	const char *file; /* a path, a file's name, or "c" for libc; NULL for any */
	const char *function;
	const char *provider, *start, *end;
	bool is_pattern; /* `function` may mean many */
	bool is_regex;
	bool may_use_uretprobes; /* on self-contained functions; it spoils their stacks */
	regex_t regex;
	struct arena arena;
};

/* FUNCTION, FILE:FUNCTION, usdt:[FILE:]PROVIDER:START,END, postgres or mysql. */
struct error *spec_parse(struct spec *spec, const char *text);
/* Only the first two. FUNCTION may hold `*`, or be a regular expression. */
struct error *spec_parse_function(struct spec *spec, const char *text, bool is_regex);
void spec_deinit(struct spec *spec);

/* A cold part is reached by a jump, and is no function. */
bool function_is_callable(const struct function *function);
bool spec_matches_file(const struct spec *spec, const struct object *object);
bool spec_matches_function(const struct spec *spec, const struct function *function);
/* `name` is the note's, where "__" stands for the "-" that people write. */
bool usdt_name_is(const char *name, const char *wanted);

/* The names that are most like one that was not found. Zero-initialise it. */
struct near_names {
	VEC(struct near_name {
		char *text;
		size_t distance;
	})
	best;
};

/* The functions that near_names_consider() may choose. It borrows the spec. */
struct function_filter near_names_filter(const struct spec *spec);
void near_names_consider(struct near_names *near, const struct spec *spec,
			 const struct binary *binary);
/* "a, b or c", or NULL if there is none. The caller frees it. */
char *near_names_text(const struct near_names *near);
void near_names_deinit(struct near_names *near);
