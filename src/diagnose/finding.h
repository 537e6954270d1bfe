/* What a diagnosis is made of. Text is raw; threads and stacks are ids in the view's capture. */
#pragma once

#include "diagnose/view.h"
#include "model/source_lines.h"

/* One step from a wait towards its root cause: a thread, and what it was doing meanwhile. */
struct chain_link {
	uint32_t thread; /* 0 for an interrupt */
	enum wait_kind kind;
	enum wait_operation operation;
	const char *resource;
	uint32_t user_stack, kernel_stack;
	uint32_t wake_stack;   /* the user stack in which it ended the wait before it, or 0 */
	uint32_t thread_count; /* how many threads took this part; `thread` the most */
	double share;          /* of the wait before it, from 0 to 1 */
	bool idle;
	bool state_known;  /* if not, its kind is KIND_OTHER, and user_stack repeats wake_stack */
	const char *doubt; /* why the evidence for this step is thin, or NULL */
};

/* Something that lay behind a finding, or behind another branch. */
struct branch {
	struct chain_link link; /* its share is of the parent's time */
	struct source_place place;
	double share;   /* of the whole finding */
	uint32_t depth; /* 0 right behind the finding */
};

enum severity {
	SEVERITY_IDLE,
	SEVERITY_MINOR,
	SEVERITY_MAJOR,
	SEVERITY_CRITICAL,
};

struct other_caller {
	uint32_t user_stack;
	uint64_t total_ns;
};

/* How long it would take without a cause. */
struct prediction {
	enum {
		PREDICTED_NOTHING,
		PREDICTED_MEAN,    /* of the requests */
		PREDICTED_ELAPSED, /* of a command */
	} figure;
	uint64_t ns;
	const char *limit; /* the bottleneck that takes over, in words; or NULL */
};

struct finding {
	enum wait_kind kind;
	enum wait_operation operation;
	const char *resource; /* the heaviest of resource_count */
	const char *function; /* the program's own that waits, in user_stack */
	uint64_t total_ns;    /* thread time */
	uint64_t resource_ns; /* the part of it on `resource` */
	uint64_t count, p50_ns, p99_ns,
		max_ns;                      /* of whole waits; on a CPU, only a count of samples */
	uint64_t clipped_start, clipped_end; /* how many waits were under way at either end */
	uint32_t thread, user_stack, kernel_stack; /* the heaviest of each */
	uint32_t event;                            /* one that has those three */
	uint32_t thread_count, resource_count, function_count;
	/* If not 0, the time is theirs. `count` is then of the waits seen, and there are no
	 * percentiles. */
	uint32_t task_count;
	VEC(struct other_caller) other_callers; /* the next heaviest functions */
	bool idle;
	enum reason reason; /* that of most of its time */
	enum severity severity;
	uint32_t
		cause_of; /* 1 + the index of a finding whose chain accounts for most of it, or 0 */
	const char *advice;
	uint64_t critical_ns;     /* on a command's critical path */
	uint32_t critical_thread; /* with most of that */
	struct prediction predicted;
	uint64_t request_ns;          /* what it adds to the mean request, queueing included */
	const struct cause *cause;    /* what the request ledger says of it, or NULL */
	VEC(struct branch) branches;  /* depth first, the heaviest first */
	VEC(struct chain_link) chain; /* the heaviest path through them */
	const char
		*ended_by; /* what ended the chain's last wait, if no thread to follow; or NULL */
	const char *chain_gap; /* why the chain stops short of a root cause, or NULL */
};

struct findings {
	VEC(struct finding) ranked; /* most important first */
	uint32_t *of_event;         /* by event id: 1 + its finding's index, or 0 */
	uint64_t idle_ns;           /* of threads; also that which is shown */
	/* If not NULL, the rank is by request_ns. It owns the findings' causes. */
	struct request_losses *requests;
	uint64_t elapsed_ns; /* of the command whose critical path ranks them, or 0 */
	struct arena arena;
};

/* Frees what it owns. Its text is in an arena. */
static inline void finding_deinit(struct finding *finding)
{
	vec_deinit(&finding->other_callers);
	vec_deinit(&finding->branches);
	vec_deinit(&finding->chain);
}
