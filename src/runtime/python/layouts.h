/* Where each version of CPython keeps what we read. */
#pragma once

#include "base/error.h"
#include "runtime/python/versions.h"
#include "runtime/runtime.h"

enum {
	PYTHON_GIL_BYTES = 208
};

/* Such as 11 for Python 3.11; 0 if the module has one before 3.8, and -1 if it has none. */
int python_minor_version(const struct module *module);

/*
 * Fills in the layout, and checks it against the live interpreter. While that has not started,
 * there is no error, and layout->gil is 0.
 */
struct error *python_read_layout(pid_t pid, const struct module *module, int minor,
				 struct python_layout *layout, struct python_objects *objects);
