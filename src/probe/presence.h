/* Whether a call whose return was not seen is still under way, by the target's memory. */
#pragma once

#include "probe/plan.h"

enum presence {
	PRESENCE_UNKNOWN,
	PRESENCE_ON_STACK,
	PRESENCE_GONE, /* it has returned, or an exception, a longjmp or a panic has left it */
};

/* `start` is the hit with which the call began. The answer is unknown once its thread has ended. */
enum presence presence_of_call(struct attach_log *log, const struct hit *start);
