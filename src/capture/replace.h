/* Puts a new capture where an earlier one may be, without losing the fuller of the two. */
#pragma once

#include "base/file/outfile.h"
#include "capture/capture.h"

/*
 * Commits `file`, a finished capture of this extent. If it is much emptier than the capture of that
 * name, or is shorter because it was called off, both are kept. *other_path, which the caller
 * frees, is then the numbered name that one of them got, and *yielded says whether that is the new
 * one.
 */
struct error *capture_replace(struct outfile *file, struct capture_extent extent, bool called_off,
			      char **other_path, bool *yielded);
