/* What happened in a capture. It holds no opinion on which waits matter, and no filter. */
#pragma once

#include "base/wait_kind.h"
#include "model/preset.h"
#include "model/redact.h"

/* What an event's time was spent on. */
struct event_class {
	uint8_t kind;      /* enum wait_kind */
	uint8_t operation; /* enum wait_operation */
	uint32_t resource; /* a number in the model's `words` */
};

struct model {
	/* Events are classified by their true names. After that, `capture` is `shown` too. */
	const struct capture *capture, *shown;
	struct redacted_capture redacted; /* what is shown, if some names are hidden */
	struct rules rules;
	struct event_class *events;  /* by event id */
	struct user_facts *user;     /* by stack id */
	struct kernel_facts *kernel; /* by stack id */
	struct timeline *timeline;
	uint32_t *last_wait;  /* by thread id: the wait that was open at the end, or 0 */
	struct map survivors; /* a pid: its main thread, if that was traced up to the end */
	struct map peers; /* a user stack where tasks await a call: the resource that they call */
	struct map lines; /* see source_lines_index() */
	struct intern words;
};

/* For a wait that never ended: the thread that it names, as a lock's owner or a child; or 0. */
uint32_t model_holder(const struct model *model, const struct capture_event *event);
/* What the event waited for, in words, or "". Raw text, valid as long as the model. */
const char *model_resource(const struct model *model, uint32_t event);
/* The name of the program's innermost own function in a user stack, or the best there is, or "". */
const char *model_function(const struct model *model, uint32_t user_stack);

static inline uint64_t event_end_ns(const struct capture_event *event)
{
	return event->start_ns + event->duration_ns;
}

/* Whether it stands for more time than its own: an on-CPU sample, or a wait below the threshold. */
static inline bool event_is_sample(const struct capture_event *event)
{
	return event->weight_ns > event->duration_ns;
}
