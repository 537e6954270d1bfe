/* As much of a command line as says which step it is, and as cannot be taken for a secret. */
#pragma once

#include <stddef.h>
#include <sys/types.h>

/* `words` is as in /proc/PID/cmdline, and is followed by a NUL. The caller frees the result. */
char *command_line_abridge(const char *words, size_t size);
/* NULL if the process is gone. */
char *command_line_read(pid_t pid);
