/* What -o may name: a file whose ending fits what it gets, and never a capture for anything else.
 */
#pragma once

#include "base/file/outfile.h"

/*
 * Finds what is wrong with writing `format` to `path`, before any work is spent. A format that was
 * `asked_for` may go under another format's ending. NULL and "-" are standard output.
 */
struct error *output_check(const char *path, const char *format, bool asked_for);
/* Refuses a name for a capture that promises something else. */
struct error *output_check_capture_name(const char *path);
/* outfile_open() for all that is no capture. */
struct error *output_open(struct outfile *file, const char *path);
