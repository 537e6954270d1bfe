/* Puts a new capture where an earlier one may be, without losing the fuller of the two. */
#pragma once

#include "base/outfile.h"
#include "capture/capture.h"

/*
 * Commits `file`, a finished capture of this extent. If it is much emptier than the capture of that
 * name, both are kept, and *other_path, which the caller frees, is the numbered name that one of
 * them got: the new one if `yields`, and else the earlier one.
 */
struct error *capture_replace(struct outfile *file, struct capture_extent extent, bool yields,
			      char **other_path);
