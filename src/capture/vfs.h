/*
 * SQLite trusts the files beside a database, and a planted journal can have it delete any file.
 * Captures are read when strangers send them, so they are opened through this.
 */
#pragma once

#include <stdbool.h>

/* The name for sqlite3_open_v2(). */
const char *capture_vfs(void);
/* Whether this is a regular file named DATABASE-journal, of that file's owner or of root. */
bool capture_is_journal(const char *path);
