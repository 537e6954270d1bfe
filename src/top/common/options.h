/* What `top` was told to do. Text is borrowed. */
#pragma once

#include "record/recorder.h"

struct top_options {
	struct target target;
	struct recorder_options recorder;
	uint64_t interval_ns;
	uint64_t duration_ns; /* 0: no limit */
	uint64_t keep_ns;
	const char *folder; /* for the captures that are saved */
	bool plain;
};
