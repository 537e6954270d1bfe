/*
 * Debug files from the servers in $DEBUGINFOD_URLS, and only if it is set. The library is loaded
 * when first needed, so that it is optional. Nothing is unwound meanwhile, so waiting is rationed.
 */
#pragma once

#include "symbols/elf_file.h"
#include "symbols/notes.h"

/* Zero-initialise it. */
struct debuginfod {
	bool tried;
	void *client;
	int (*find)(void *client, const unsigned char *build_id, int length, char **path);
	void *library;
	uint64_t spent_ns, budget_ns;
};

/* Returns NULL if there is none, with a note if time ran out. */
struct elf_file *debuginfod_fetch(struct debuginfod *servers, const char *build_id,
				  const char *module, struct notes *notes);
void debuginfod_deinit(struct debuginfod *servers);
