/* The text of a query, fit to be kept and grouped. */
#pragma once

#include "probe/calls.h"

enum sql_dialect {
	SQL_POSTGRES,
	SQL_MYSQL,
};

/*
 * Puts "?" for each literal and "?, ..." for a list of them, drops comments, and leaves one space
 * for each run of blanks. Text that was cut short is safe too. Where the end of a string depends on
 * the connection's settings, the result stops there and `cut` is set. The caller frees the result.
 */
char *sql_without_literals(const char *text, enum sql_dialect dialect, bool *cut);
/* What a call was, in words, with any cut marked. The caller frees it. */
char *call_describe(const struct call *call, bool with_literals);
