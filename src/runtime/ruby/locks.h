/* Tells when a thread of Ruby's waits for the GVL or for a Mutex, and who has that. */
#pragma once

#include "runtime/ruby/versions.h"
#include "runtime/runtime.h"

/* `innermost` is the thread's innermost Ruby frame, or NULL. */
void ruby_find_lock(const struct ruby_version *version, const struct runtime_sample *sample,
		    const struct chain_context *context, const struct frame *innermost,
		    struct runtime_facts *facts);
