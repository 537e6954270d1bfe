/* The files that the target has mapped, each with the sites that the spec has in it. */
#pragma once

#include "probe/plan.h"

struct planned_file {
	struct object *object;
	site_list sites;
	bool wide; /* probed in every process, so no process needs probes of its own */
};

struct catalog {
	const struct spec *spec;
	struct attach_log *log;
	struct notes unused_notes;
	struct object_store store;
	VEC(struct planned_file *) files;
	struct map by_inode, by_object;
	struct error *refusal; /* the first that catalog_check() has not given */
	bool checked;
};

/* Borrows both. The catalog must not move afterwards. */
void catalog_init(struct catalog *catalog, const struct spec *spec, struct attach_log *log);
void catalog_deinit(struct catalog *catalog);

/* The entry of a mapping of the process. Its object may have no file. */
struct planned_file *catalog_mapped(struct catalog *catalog, pid_t pid,
				    const struct map_region *region);
/* That of a name that locate_file() takes. */
struct error *catalog_named(struct catalog *catalog, const char *name, struct planned_file **out);
/* Adds the libraries of the files so far. */
void catalog_add_libraries(struct catalog *catalog);
/* Fails if something was refused, or nothing found in the files so far. Later refusals are notes.
 */
struct error *catalog_check(struct catalog *catalog);
