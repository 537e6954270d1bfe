/* An output file that replaces an earlier one only once it is whole. */
#pragma once

#include <sys/types.h>

#include "base/file/safe_path.h"

/* Zero-initialise it. */
struct outfile {
	FILE *stream;
	char *path;      /* the final name, with links resolved; NULL for standard output */
	char *work_path; /* where the bytes go now; NULL if that is no file of ours */
	struct safe_path place;
};

/*
 * NULL or "-" is standard output. A device or FIFO is written directly, a new file under its own
 * name, and the successor of an existing file beside it. Under sudo it is the calling user's.
 * Root does not write through another user's link or FIFO.
 */
struct error *outfile_open(struct outfile *file, const char *path, mode_t mode);
/* Whether outfile_open() would work now. It leaves nothing, and opens no device or FIFO. */
struct error *outfile_check(const char *path);
/* Reports any failed write, and otherwise puts the file in place. */
struct error *outfile_commit(struct outfile *file);
/* Leaves what was written under its working name. */
void outfile_keep(struct outfile *file);
/* Removes what was written, unless it was committed or kept. */
void outfile_deinit(struct outfile *file);

/* The user who ran sudo; false if there is none, or we are not root. */
bool sudo_user(uid_t *uid, gid_t *gid);
