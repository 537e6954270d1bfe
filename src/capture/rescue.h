/* A recording cannot be made again, so one with nowhere to go is kept in the temporary folder. */
#pragma once

#include "capture/writer.h"

struct error *capture_save(const struct capture *capture, const char *path);
/* Returns `error` with a hint that says that the capture is at `path`. */
_never_null_ struct error *capture_point_to(const char *path, struct error *error);
/* After a failure: keeps what was committed, and returns `error` with a hint that says where. */
_never_null_ struct error *capture_writer_salvage(struct capture_writer *writer,
						  struct error *error);
