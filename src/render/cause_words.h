/* A step of a request in a few words, for the formats that have no layout of their own for it. */
#pragma once

#include "diagnose/requests/ledger.h"

/* "lock stock_lock", "running", "queued". Raw text, for the caller to free. */
char *step_words(enum step_type type, enum wait_kind kind, const char *resource);
