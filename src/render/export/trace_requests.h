#pragma once

#include "render/export/trace_writer.h"

/* The requests and the calls, and within the slowest requests what each was waiting for. */
void trace_write_requests(struct tracer *tracer);
