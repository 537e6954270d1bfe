#pragma once

#include "host/call_numbers.h"

/*
 * "read", "futex", ...; NULL for a number that the build's headers do not know. A name has one
 * number: a 32-bit call that is named like a 64-bit one goes by the number of that.
 */
const char *syscall_name(long number);
