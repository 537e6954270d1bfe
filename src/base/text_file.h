/* Small text files, such as those of /proc and /sys. */
#pragma once

#include "base/alloc.h"

/*
 * The first MiB of the file whose path `format` gives, without a final newline, or NULL with errno
 * set. The caller frees it.
 */
_must_use_ _printf_(1, 2) char *text_file_read(const char *format, ...);
