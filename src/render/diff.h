/* The formats of `wallprof diff`, and the wording that they share. */
#pragma once

#include "base/units.h"
#include "diff/diff.h"

struct diff_input {
	const struct diff *diff;
	const char *paths[SIDE_COUNT];

	size_t top; /* the changed findings to list in text; 0 for the default */
	bool color;
};

/* The caller checks `out` for failed writes. */
void diff_write_text(const struct diff_input *input, FILE *out);
void diff_write_json(const struct diff_input *input, FILE *out);
void diff_write_svg(const struct diff_input *input, FILE *out);
void diff_write_html(const struct diff_input *input, FILE *out);
/* The flame graph as an element of a page. */
void diff_write_embedded_svg(const struct diff_input *input, FILE *out);

/* "before", "after". */
const char *side_name(enum side side);
/* "running", "runnable", "throttled", "blocked", "idle". */
const char *diff_state_name(size_t state);
/* The name of its change; "slower" or "faster" if only its waits' length changed; "unclear";
 * or "more work". */
const char *diff_row_label(const struct diff_row *row);
/* "8.6 s", or "0". */
struct short_text diff_time(double ns);
/* "+25%", "-100%", "12x"; "" if there was nothing before. */
struct short_text diff_growth(double before_ns, double after_ns);
/* One side's time, or "not measured". */
struct short_text diff_figure(const struct comparison *figure, enum side side);
/* Its growth or "new" if it changed, "same" if not, and "" if that is unknown. */
struct short_text diff_verdict(const struct comparison *figure);
/* "2650", or "not measured". */
struct short_text diff_request_count(const struct diff_service *service, enum side side);
/* The next set of requests to show: those of --request, and then each socket's. Start with NULL. */
const struct diff_service *diff_next_service(const struct diff *diff,
					     const struct diff_service *last);
/* Whether a cause is more than a trifle that stayed the same. */
bool diff_cause_is_shown(const struct diff_service *service, const struct diff_cause *cause);

/* These give raw text for the caller to free. */

/* "gunicorn on 127.0.0.1:8000". */
char *diff_describe_service(const struct diff_service *service);
/* "Requests got 11 times faster: 386 ms -> 34 ms on average", or NULL if they were not compared. */
char *diff_describe_requests(const struct diff_service *service);
/* "sleep in charge_card (billing.py:41)". */
char *diff_describe_cause(const struct diff_cause *pair);
/* "pid 4121, 10.0 s". */
char *diff_describe_side(const struct diff *diff, enum side side);
/* A sentence that says what the times are. */
char *diff_describe_scale(const struct diff *diff);
/* A sentence for when time has moved from waiting to running, or NULL. */
char *diff_describe_shift(const struct diff *diff);
/* "1 gone, 2 grew; 14 within the noise". */
char *diff_describe_changes(const struct diff *diff);
/* "lock stock_lock". */
char *diff_describe_finding(const struct diff_row *row);
/* "front > check_stock > pthread_mutex_lock". */
char *diff_describe_stack(const struct diff *diff, const struct diff_row *row);
/* "p99 31 ms -> 2.0 ms", with the typical wait if that changed; or "" where no side has waits. */
char *diff_describe_waits(const struct diff_row *row);
/* Why the gate failed, or that it passed. NULL without a gate. */
char *diff_describe_gate(const struct diff *diff);
/* Sentences on what a side did not measure, or NULL. */
char *diff_describe_gaps(const struct diff *diff);
/* Why a side may show too little time, or NULL. */
char *diff_describe_losses(const struct diff *diff);
