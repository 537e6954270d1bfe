#pragma once

#include "top/common/history.h"

/* Prints a table for each interval, until the history has ended or the reader has left. */
struct error *plain_run(struct history *history, FILE *out);
