/* A recording cannot be made again, so one that has nowhere to go is kept in the temporary folder.
 */
#pragma once

#include "capture/capture.h"

/* $TMPDIR or /var/tmp, where SQLite also keeps a capture that has no path. */
const char *capture_temporary_folder(void);
/* Saves the capture, and returns `error` with a hint that says where. */
_never_null_ struct error *capture_rescue(const struct capture *capture, struct error *error);
/* Returns `error` with a hint that says that the capture is at `path`. */
_never_null_ struct error *capture_point_to(const char *path, struct error *error);
