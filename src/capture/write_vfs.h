/*
 * SQLite opens a database by name, and the folder's owner can put a file of their own under that
 * name first. Through this it writes to a descriptor that we hold, and to a journal that we made.
 */
#pragma once

#include "base/file/outfile.h"

struct write_vfs;

/* For the work file of `file`, whose folder it borrows. */
struct write_vfs *write_vfs_create(const struct outfile *file);
/* The name for sqlite3_open_v2(). Whatever path that is given, it opens the one file. */
const char *write_vfs_name(const struct write_vfs *vfs);
void write_vfs_destroy(struct write_vfs *vfs);
DEFINE_CLEANUP(struct write_vfs *, write_vfs_destroy)
