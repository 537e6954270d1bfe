/* A capture compressed, for the process that made it to keep in memory. It is no file format. */
#pragma once

#include "capture/capture.h"

struct packed_capture {
	void *bytes; /* the caller frees them */
	size_t size;
};

struct error *capture_pack(const struct capture *capture, struct packed_capture *out);
/* Trusts its input: the rows are not checked again. */
struct error *capture_unpack(const struct packed_capture *packed, struct capture **out);
