/* Rows that go straight into a capture in memory, for a writer that makes no database. */
#pragma once

#include "capture/capture.h"

struct capture *direct_create(void);
/* As capture_put(). */
void direct_put(struct capture *capture, enum capture_table table, uint32_t id, const void *row);
/* Makes the reader's checks, after which it is as if it had been read from a file. */
struct error *direct_finish(struct capture *capture, const struct capture_info *info);
