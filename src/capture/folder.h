/* A folder of captures that are named after their starts: 20260314T031000.000Z.wallprof. */
#pragma once

#include "capture/capture.h"

struct folder_entry {
	uint64_t start_unix_ns; /* to the millisecond */
	uint64_t bytes;         /* that it takes on the disk */
	char name[32];
};

typedef VEC(struct folder_entry) folder_entries;

/* The entry, without its size, of a capture that starts then; and of a name, if it is such a one.
 */
struct folder_entry folder_entry_at(uint64_t unix_ns);
bool folder_parse_name(const char *name, struct folder_entry *entry);
/* Appends the folder's captures, oldest first. Files with other names are not listed. */
struct error *folder_list(const char *folder, folder_entries *entries);
/* Adds a capture. It appears whole or not at all. One folder takes one writer at a time. */
struct error *folder_save(const char *folder, const char *name, const struct capture *capture);
/* The free space that folder_save() needs for it. */
uint64_t folder_bytes_needed(const struct capture *capture);
