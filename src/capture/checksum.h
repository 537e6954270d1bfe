/*
 * The checksum of a capture is the sum of its rows' CRC-32s. It covers values and not pages, so
 * each commit can update it, and VACUUM or a user's index leaves it right. It is part of the
 * format.
 */
#pragma once

#include "capture/schema.h"

/* Text is cut to this length when it is written. */
enum {
	CAPTURE_MAX_TEXT_LENGTH = 64 * 1024
};

/* A column added at the end of a table changes no checksum while it is zero or empty. */
uint32_t checksum_of_row(const struct schema_table *table, uint32_t id, const void *row);
/*
 * Makes the table `checksums`, with triggers that empty it when someone edits the capture through
 * SQL, which is no damage. The writer turns triggers off. The caller frees the text.
 */
char *checksum_create_sql(void);
