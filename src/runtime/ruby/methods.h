/* The names, files and lines of Ruby's methods and blocks. */
#pragma once

#include "runtime/chain/chain.h"
#include "runtime/ruby/versions.h"

/* What ruby_language takes as its `version`. */
struct ruby_image {
	const struct ruby_version *version;
	uint64_t names; /* of the pointer to the array of all symbols, or 0 */
};

struct ruby_process {
	struct chain_process chain;
	struct ruby_image image;
};

extern const struct chain_language ruby_language;

/* Whether `array` is that of all symbols. */
bool ruby_is_name_table(const struct ruby_version *version, pid_t pid, uint64_t array);
