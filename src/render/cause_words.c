#include "render/cause_words.h"

char *step_words(enum step_type type, enum wait_kind kind, const char *resource)
{
	static const char *const wholes[STEP_UNSEEN + 1] = {
		[STEP_QUEUE] = "queued",
		[STEP_SHARED] = "behind other requests in the event loop",
		[STEP_HANDOVER] = "handed to a worker",
	};
	static const char *const leads[STEP_UNSEEN + 1] = {
		[STEP_CALL] = "call to",
		[STEP_WORKER] = "waiting for",
		[STEP_PARKED] = "awaiting",
		[STEP_CLIENT] = "waiting for",
		[STEP_TRANSIT] = "on the way to and from",
		[STEP_RETRANSMIT] = "retransmits to",
		[STEP_UNSEEN] = "time that was",
	};
	static const char *const states[KIND_COUNT] = {
		[KIND_CPU] = "running", [KIND_RUNQUEUE] = "waiting for a CPU"
	};

	if (wholes[type] || (!leads[type] && states[kind]))
		return xstrdup(wholes[type] ?: states[kind]);
	return xasprintf("%s%s%s", leads[type] ?: kind_name(kind), *resource ? " " : "", resource);
}
