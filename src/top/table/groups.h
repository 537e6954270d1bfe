#pragma once

#include "top/table/rows.h"

/* Adds the rows, each with its key, name, processes, threads and sockets. */
void table_group(struct top_table *table);
