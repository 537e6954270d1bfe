/* Credentials come from files, so that they show in no command line and can be rotated. */
#pragma once

#include "base/error.h"

/* A copy without the blanks and the quotes around it. */
char *secret_unwrap(const char *text);
/* The file's one line, unwrapped. The caller frees it. No error quotes it. */
struct error *secret_read(const char *path, char **out);
/* In a time that does not tell how much of the guess is right. */
bool secret_matches(const char *secret, const char *guess);
