/* The functions that a file calls in other files. */
#pragma once

#include "probe/binary.h"

/*
 * Whether a call or jump leads to a function of the C library that runs none of the program's code,
 * throws nothing, and is no point at which a thread can be cancelled.
 */
bool reaches_harmless_import(const struct binary *binary, const struct instruction *instruction);
