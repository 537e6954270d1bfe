#include "capture/reader/sample.h"

#include <inttypes.h>
#include <sys/param.h>

#include "base/units.h"
#include "capture/reader/sample_events.h"
#include "capture/reader/sample_requests.h"

#define DEFAULT_BYTES (300 * MIB)
#define LAST_ROW "ORDER BY rowid DESC LIMIT 1"

enum {
	LOOKS = 256,
	BYTES_PER_COST = 150,
	/* The parts of the budget. */
	SLICES_DIVISOR = 3,
	MERGED_DIVISOR = 4,
	EXTRA_DIVISOR = 16, /* for each of: spans, examples, and rows that reach into the detail */
	/* What begins in a range of time may end after it, and its cause may lie before it. */
	MARGIN_DIVISOR = 16,
};

static uint64_t cost_allowed(const struct capture_budget *budget)
{
	return MAX((budget->bytes ?: DEFAULT_BYTES) / BYTES_PER_COST, EXTRA_DIVISOR);
}

/* The table's name goes between the two parts. Gives 0 if the scan will refuse the table. */
static uint64_t ask(const struct scanner *scanner, const char *select, enum capture_table id,
		    const char *rest)
{
	const char *name = capture_tables[id].name;
	_cleanup_error_ struct error *unsafe = check_columns(scanner->db, name);
	_cleanup_free_ char *sql = xasprintf("%s FROM %s NOT INDEXED %s", select, name, rest);

	return unsafe ? 0 : query_number(scanner->db, sql);
}

/* The query gives a count of rows. */
static uint64_t cost_by(const struct scanner *scanner, const char *select, const char *rest)
{
	uint64_t cost = 0;

	for (enum capture_table id = 0; id < TABLE_COUNT; id++)
		if (table_is_timed(id))
			cost += (uint32_t)ask(scanner, select, id, rest) *
				(uint64_t)(id == TABLE_EVENTS ? EVENT_COST : REQUEST_COST);
	return cost;
}

static uint64_t cost_of_all(const struct scanner *scanner)
{
	return cost_by(scanner, "SELECT rowid", LAST_ROW);
}

/* The mean length of a few requests, each weighed by its length. */
static uint64_t usual_request_ns(const struct scanner *scanner)
{
	static const enum capture_table tables[] = { TABLE_REQUESTS, TABLE_SOCKET_REQUESTS };
	double sum_ns = 1, squares = 0;

	for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
		uint64_t rows = ask(scanner, "SELECT rowid", tables[i], LAST_ROW);

		for (uint64_t look = 1; rows && look <= LOOKS; look++) {
			_cleanup_free_ char *row =
				xasprintf("WHERE rowid = %" PRIu64, 1 + hash_number(look) % rows);
			double ns = (double)ask(scanner, "SELECT duration_ns", tables[i], row);

			sum_ns += ns;
			squares += ns * ns;
		}
	}
	return (uint64_t)MIN(squares / sum_ns, 0x1p62);
}

/* The limit is for a damaged table, whose pages may repeat without end. */
static uint64_t cost_of_range(const struct scanner *scanner, struct time_span range)
{
	_cleanup_free_ char *within = xasprintf("LIMIT %" PRId64 ") WHERE start_ns >= %" PRIu64
						" AND start_ns < %" PRIu64,
						scanner->text_left, range.from_ns, range.to_ns);

	return cost_by(scanner, "SELECT count(*) FROM (SELECT start_ns", within);
}

bool sample_is_needed(const struct scanner *scanner, const struct capture_budget *budget)
{
	return cost_of_all(scanner) > cost_allowed(budget);
}

bool capture_exceeds(const struct capture *capture, const struct capture_budget *budget)
{
	uint64_t requests = capture->requests.count + capture->socket_requests.count +
			    capture->socket_calls.count;

	return (capture->events.count + capture->buckets.count) * EVENT_COST +
		       requests * REQUEST_COST >
	       cost_allowed(budget);
}

/* Returns whether the range of time is only a part of the window. */
static bool lay_out_slices(struct detail *detail, const struct scanner *scanner,
			   const struct capture_budget *budget, uint64_t window_ns)
{
	uint64_t until_ns = MIN(budget->until_ns ?: window_ns, window_ns);
	uint64_t since_ns = MIN(budget->since_ns, until_ns);
	uint64_t margin_ns = MAX((until_ns - since_ns) / MARGIN_DIVISOR, 100 * NS_PER_MS);
	struct time_span range = { since_ns - MIN(since_ns, margin_ns),
				   MIN(until_ns + margin_ns, window_ns) + 1 };
	bool ranged = range.from_ns || range.to_ns <= window_ns;
	uint64_t cost = ranged ? cost_of_range(scanner, range) : cost_of_all(scanner);
	uint64_t slices_cost = cost_allowed(budget) / SLICES_DIVISOR;

	detail_init(detail, range, cost <= 2 * slices_cost ? 1 : howmany(cost, slices_cost),
		    usual_request_ns(scanner));
	return ranged;
}

static void add_note(struct capture *capture, const struct capture_budget *budget, bool ranged)
{
	_cleanup_free_ char *note = xasprintf(
		"the %s is long, so 1/%" PRIu64
		" of it was read in full, and a sample of the rest: "
		"%s, but counts, percentiles and what lay behind a wait or a request may be "
		"estimates; %smore --memory reads all",
		ranged ? "range of time" : "capture", capture->slice_stride,
		ranged ? "its totals are close" : "each thread's and stack's total is exact",
		budget->has_no_range ? "" : "a shorter range (--since, --until) or ");

	vec_push(&capture->notes,
		 { intern_get(&capture->text, intern_text(&capture->text, note)) });
}

struct error *sample_read(struct scanner *scanner, const struct capture_budget *budget,
			  struct capture *capture)
{
	uint64_t extra = cost_allowed(budget) / EXTRA_DIVISOR;
	_cleanup_(detail_deinit) struct detail detail = {};
	bool ranged = lay_out_slices(&detail, scanner, budget, capture->info.window_ns);
	_cleanup_(event_sampler_deinit) struct event_sampler events = { .capture = capture,
									.detail = &detail,
									.allowance.rows = extra };
	_cleanup_(request_sampler_deinit) struct request_sampler requests = {};

	request_sampler_init(&requests, capture, &detail, extra / REQUEST_COST);
	TRY(scan_table(scanner, TABLE_EVENTS, events_survey, &events));
	TRY(scan_table(scanner, TABLE_REQUESTS, probed_survey, &requests));
	TRY(scan_table(scanner, TABLE_SOCKET_REQUESTS, served_survey, &requests));
	TRY(scan_table(scanner, TABLE_SOCKET_CALLS, calls_survey, &requests));

	strata_want_detail(&requests.probed);
	strata_want_detail(&requests.served);
	detail_choose(&detail, 2 * extra);
	events_plan(&events, cost_allowed(budget) / MERGED_DIVISOR);
	detail_choose(&detail, extra);
	strata_share_out(&requests.probed, extra / REQUEST_COST);
	strata_share_out(&requests.served, extra / REQUEST_COST);

	TRY(scan_table(scanner, TABLE_EVENTS, events_keep, &events));
	requests_index_events(&requests);
	TRY(scan_table(scanner, TABLE_REQUESTS, probed_keep, &requests));
	TRY(scan_table(scanner, TABLE_SOCKET_REQUESTS, served_keep, &requests));
	TRY(scan_table(scanner, TABLE_SOCKET_CALLS, calls_keep, &requests));

	detail_publish(&detail, capture);
	if (detail.stride > 1)
		add_note(capture, budget, ranged);
	return NULL;
}
