/* The token that an agent makes for itself when it is given none. */
#pragma once

#include "base/error.h"

#define TOKEN_FILE_NAME "token"

/* Reads the folder's token, which is made on first use. The caller frees it. */
struct error *token_load(const char *folder, char **out);
