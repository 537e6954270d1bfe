/* What triage makes of its figures. docs/reference/triage.md has the rules. */
#pragma once

#include "triage/figures.h"

/* A cause comes before what it leads to: a storm also saturates. */
enum situation {
	SITUATION_THROTTLED,
	SITUATION_SHORT_LIVED,
	SITUATION_SYSCALL_STORM,
	SITUATION_INTERRUPTS,
	SITUATION_SATURATED,
	SITUATION_HOT_CORE,
	SITUATION_WAITING,
	SITUATION_HEALTHY,
	SITUATION_COUNT,
};

/* Text is raw. */
struct diagnosis {
	enum situation situation;
	VEC(const char *) evidence;
	const char *next; /* a command line */
};

/* Zero-initialise it. */
struct triage_verdict {
	VEC(struct diagnosis) all; /* each that holds; the first is the verdict */
	struct arena arena;
};

/* The figures are finished, and have at least one core. */
void triage_judge(const struct figures *figures, struct triage_verdict *verdict);
void triage_verdict_deinit(struct triage_verdict *verdict);

/* For scripts, such as "hot_core". */
const char *situation_key(enum situation situation);
/* For people, such as "one hot core or pinned". */
const char *situation_title(enum situation situation);
