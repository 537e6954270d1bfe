/* The functions of a Go program, which stripping leaves in the runtime's own table. */
#pragma once

#include "probe/binary.h"

/* If the file is Go's, puts its functions in place of their symbols, and finds its task id. */
void go_code_add(struct binary *binary);
