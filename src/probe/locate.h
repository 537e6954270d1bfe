/* Finds the files of a program that is not running. */
#pragma once

#include "base/error.h"
#include "unwind/object.h"

/* A path, a program in PATH, or a library such as "c" or "libssl.so.3". Release it. */
struct error *locate_file(struct object_store *store, const char *name, struct object **out);

typedef VEC(struct object *) object_list;

/* Adds the libraries that those in the list need, as far as they are in the usual places. */
void locate_libraries(struct object_store *store, object_list *objects);
/* Adds the ELF files whose code a process has mapped. The caller releases each. */
struct error *locate_in_process(struct object_store *store, pid_t pid, object_list *objects);
void object_list_release(object_list *objects);
