/* A model with each event judged: whether it is idle, and whether a filter hides it. */
#pragma once

#include "model/model.h"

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
	uint8_t verdict; /* enum verdict */
	uint8_t reason;  /* enum reason */
	bool idle;       /* judged idle, even where that is shown */
};

/* What one filter hid, of the time that the filters before it had left. */
struct filter_effect {
	const char *text; /* such as "--exclude gc_"; raw */
	uint64_t hidden_ns;
};

struct view {
	const struct model *model;
	/* The model's. Only while events are judged and filtered does it have the hidden names. */
	const struct capture *capture;
	struct judgement *events;    /* by event id */
	uint64_t since_ns, until_ns; /* within the window */
	bool ranged;                 /* they leave some of it out */
	bool show_idle;
	bool *selected;                      /* by thread id: a target that --thread keeps */
	struct critical_path *critical_path; /* of a command; or NULL */
	uint32_t command_process; /* with that path: the command's own, as against its steps */
	VEC(struct filter_effect) filters;
	uint64_t *preset_idle_ns; /* what each of the model's presets judged idle */
	struct arena arena;
};

/* The part of the event's weight that lies within the view's range of time. */
uint64_t view_weight_ns(const struct view *view, uint32_t event);
/* The rule of a preset that calls the event idle or busy, or NULL. */
const struct preset_rule *idle_rule(const struct view *view, uint32_t event);
/* "waiting for clients", "parked", ... for an idle reason, and "" for the others. */
const char *reason_text(enum reason reason);

static inline bool is_of_task(const struct view *view, uint32_t event)
{
	return view->capture->events.items[event].flags & EVENT_TASK;
}
