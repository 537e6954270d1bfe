/* A capture with each event judged: its kind, whether it is idle, and whether a filter hides it. */
#pragma once

#include "model/kind.h"
#include "model/preset.h"
#include "model/redact.h"

/* Zero means no filter. The text is borrowed. */
struct view_options {
	text_list include, exclude; /* extended regular expressions */
	text_list presets;          /* empty: chosen from the capture */
	text_list threads;          /* each a tid, or a thread's name with '*' */
	uint32_t kinds;             /* a bit for each enum wait_kind to keep */
	uint64_t since_ns, until_ns;
	uint64_t min_wait_ns;
	bool show_idle;
};

enum verdict {
	VERDICT_SHOWN,
	VERDICT_IDLE,     /* counted, but its stack is not shown */
	VERDICT_FILTERED, /* hidden by a filter */
	VERDICT_OUTSIDE,  /* of a thread that is no target: only chains use it */
};

/* Why a wait is held to be harmful or idle. */
enum reason {
	REASON_HARMFUL,
	REASON_OPEN,   /* only while the view is being made */
	REASON_UNSURE, /* nothing speaks for either: shown, but ranked lower */
	REASON_PRESET, /* this one and those below are idle */
	REASON_NO_CLIENT,
	REASON_EVENT_LOOP,
	REASON_PARKED,
	REASON_TIMER,
	REASON_SUPERVISING,
	REASON_NO_INPUT,
	REASON_COUNT,
};

struct judgement {
	uint8_t kind;      /* enum wait_kind */
	uint8_t verdict;   /* enum verdict */
	bool idle;         /* judged idle, even where that is shown */
	uint8_t operation; /* enum wait_operation */
	uint8_t reason;    /* enum reason */
	uint32_t resource; /* a number in the view's `words` */
};

/* What one filter hid, of the time that the filters before it had left. */
struct filter_effect {
	const char *text; /* such as "--exclude gc_"; raw */
	uint64_t hidden_ns;
};

struct view {
	/* Events are judged by their true names. After that, `capture` is `shown` too. */
	const struct capture *capture, *shown;
	struct redacted_capture redacted; /* what is shown under --exclude */
	struct judgement *events;         /* by event id */
	uint64_t since_ns, until_ns;      /* within the window */
	bool ranged;                      /* they leave some of it out */
	bool show_idle;
	bool *selected; /* by thread id: a target that --thread keeps */
	VEC(struct filter_effect) filters;
	struct rules rules;
	uint64_t *preset_idle_ns; /* what each of rules.presets judged idle */

	/* What the analyses share. */
	struct user_facts *user;     /* by stack id */
	struct kernel_facts *kernel; /* by stack id */
	struct timeline *timeline;
	uint32_t *last_wait;  /* by thread id: the wait that was open at the end, or 0 */
	struct map survivors; /* a pid: its main thread, if that was traced up to the end */
	struct intern words;
};

/* Finds what is wrong with the options, without a capture. */
struct error *view_options_check(const struct view_options *options);

/* Borrows the capture and the options. */
struct error *view_create(const struct capture *capture, const struct view_options *options,
			  struct view **out);
void view_destroy(struct view *view);
DEFINE_CLEANUP(struct view *, view_destroy)

/* The part of the event's weight that lies within the view's range of time. */
uint64_t view_weight_ns(const struct view *view, uint32_t event);
/* For a wait that never ended: the thread that it names, as a lock's owner or a child; or 0. */
uint32_t view_holder(const struct view *view, const struct capture_event *event);
/* What the event waited for, in words, or "". Raw text, valid as long as the view. */
const char *view_resource(const struct view *view, uint32_t event);
/* The name of the program's innermost own function in a user stack, or the best there is, or "". */
const char *view_function(const struct view *view, uint32_t user_stack);
/* "waiting for clients", "parked", ... for an idle reason, and "" for the others. */
const char *reason_text(enum reason reason);

static inline uint64_t event_end_ns(const struct capture_event *event)
{
	return event->start_ns + event->duration_ns;
}

/* Whether it stands for more time than its own: an on-CPU sample, or a wait below the threshold. */
static inline bool event_is_sample(const struct capture_event *event)
{
	return event->weight_ns > event->duration_ns;
}
