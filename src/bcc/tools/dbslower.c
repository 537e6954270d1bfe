/* dbslower, mysqld_qslower and dbstat: the queries of PostgreSQL, MariaDB and MySQL. */
#include <ctype.h>

#include "bcc/histogram.h"
#include "bcc/probe_tool.h"
#include "bcc/table.h"
#include "host/proc.h"
#include "probe/db/sql.h"
#include "render/message.h"

struct db_tool {
	struct probe_tool base;
	const char *engine, *program;
	uint64_t min_ns;
	bool microseconds, verbose;
	struct table table;
	struct histogram_style style;
	struct histogram histogram;
};

static void print_query(void *context, const struct call *call, const struct hit *end)
{
	struct db_tool *self = context;
	uint64_t ns = end->time_ns - call->start.time_ns;

	if (ns < self->min_ns)
		return;

	_cleanup_free_ char *query = call_describe(call, true);
	double since_s =
		(double)tool_since_start_ns(&self->base.tool, call->start.time_ns) / NS_PER_S;

	TABLE_ROW(&self->table, TEXT_CELL(short_printf("%.6f", since_s).text),
		  NUMBER_CELL(unix_time_ns(call->start.time_ns)), NUMBER_CELL(end->pid),
		  TEXT_CELL(short_printf("%.3f", (double)ns / NS_PER_MS).text), NUMBER_CELL(ns),
		  TEXT_CELL(query));
}

static void count_query(void *context, const struct call *call, const struct hit *end)
{
	struct db_tool *self = context;
	uint64_t ns = end->time_ns - call->start.time_ns;

	if (ns < self->min_ns || call->only_prepares)
		return;
	self->histogram.slots[histogram_slot(ns / self->style.unit_ns)]++;
	self->histogram.total += ns;
}

static void report(struct tool *tool, struct tallies *unused)
{
	struct db_tool *self = (struct db_tool *)tool;

	(void)unused;
	if (!tool->json)
		printf("[%s]", clock_text(clock_ns(CLOCK_REALTIME)).text);

	struct histogram_report report = histograms_begin(tool, &self->style);

	histograms_add(&report, 0, "", &self->histogram);
	histograms_end(&report);
	if (!tool->json)
		putchar('\n');
	self->histogram = (struct histogram){};
}

static bool is_server_name(enum spec_kind kind, const char *comm)
{
	if (kind == SPEC_POSTGRES)
		return strcmp(comm, "postgres") == 0 || strcmp(comm, "postmaster") == 0;
	return strcmp(comm, "mariadbd") == 0 || strcmp(comm, "mysqld") == 0;
}

static bool is_server(enum spec_kind kind, pid_t pid)
{
	_cleanup_free_ char *comm = proc_read_comm(pid);

	return comm && is_server_name(kind, comm);
}

/* Each server that runs, by its first process: the others descend from it. */
static struct error *find_servers(struct db_tool *self)
{
	struct target *target = &self->base.tool.target;
	enum spec_kind kind = self->base.spec.kind;
	_cleanup_vec_ pid_list pids = proc_list_processes();
	struct proc_status status;

	vec_for_each(pid, &pids)
		if (is_server(kind, *pid) && proc_read_status(*pid, &status) &&
		    !is_server(kind, status.parent))
			vec_push(&target->ids, *pid);
	target->mode = TARGET_PIDS;
	if (target->ids.count)
		return NULL;
	return error_hint(error_new("found no running %s server", self->engine),
			  "start it, or give its pid with -p");
}

static struct error *start(struct db_tool *self, call_handler *handler)
{
	struct spec *spec = &self->base.spec;
	struct target *target = &self->base.tool.target;
	char *engine = arena_strdup(&spec->arena, self->engine);

	for (char *letter = engine; *letter; letter++)
		*letter = (char)tolower((uint8_t)*letter);

	_cleanup_error_ struct error *unknown = spec_parse(spec, engine);

	if (spec->kind != SPEC_POSTGRES && spec->kind != SPEC_MYSQL)
		return error_hint(error_usage("unknown database '%s'", self->engine),
				  "give mysql or postgres");
	spec->file = self->program;
	/* PostgreSQL starts a process for each connection. */
	target->no_children = false;
	if (target->mode == TARGET_ALL && !spec->file)
		TRY(find_servers(self));
	TRY(probe_tool_start(&self->base, handler));
	if (self->verbose)
		message_note("probing %s, which needs no USDT probes",
			     spec->kind == SPEC_POSTGRES ? "pgstat_report_activity"
							 : "dispatch_command");

	_cleanup_free_ char *subject = target_describe(target);

	tool_announce(&self->base.tool, "Tracing database queries for %s slower than %g ms...",
		      self->program ?: subject, (double)self->min_ns / NS_PER_MS);
	return NULL;
}

static struct error *run_slower(struct tool *tool)
{
	static const struct column columns[] = {
		{ .title = "TIME(s)", .width = -14 },
		{ .key = "time_unix_ns" },
		{ "PID", -7, .key = "pid" },
		{ .title = "MS", .width = 8 },
		{ .key = "latency_ns" },
		{ "QUERY", 0, .key = "query" },
		{},
	};
	struct db_tool *self = (struct db_tool *)tool;

	TRY(start(self, print_query));
	self->table = table_of_events(tool, columns);
	return probe_tool_trace(&self->base);
}

static struct error *run_stat(struct tool *tool)
{
	struct db_tool *self = (struct db_tool *)tool;

	self->style.unit_ns = self->microseconds ? NS_PER_US : NS_PER_MS;
	self->style.title = self->microseconds ? "query latency (us)" : "query latency (ms)";
	TRY(start(self, count_query));
	return probe_tool_trace(&self->base);
}

/* clang-format off */
#define SHARED_OPTIONS(self, default_)                                                           \
	{ ARGUMENT("DATABASE", "mysql (MariaDB too) or postgres"), .text = &(self).engine,       \
	  .required = true },                                                                    \
	{ OPTION('p', "pid", "PID...", "these servers (default: all that run)"),                 \
	  .target = TARGET_PIDS, .more_ids = true },                                             \
	{ OPTION('m', "threshold", "MS", "leave out faster queries (default " default_ ")"),     \
	  .ns = &(self).min_ns, .unit_ns = NS_PER_MS, .may_be_zero = true },                     \
	{ OPTION('v', "verbose", NULL, "say what is probed"), .flag = &(self).verbose }
/* clang-format on */

static struct error *dbslower_main(struct command_line *line)
{
	struct db_tool self = {
		.base.tool.run = run_slower,
		.min_ns = NS_PER_MS,
	};
	const struct command_option options[] = {
		SHARED_OPTIONS(self, "1"),
		{ OPTION('x', "exe", "PATH", "the server's program; without -p, wherever it runs"),
		  .text = &self.program },
		{},
	};

	return probe_tool_main(&self.base, options, line);
}
REGISTER_TOOL(dbslower, "each slow query of PostgreSQL, MariaDB or MySQL",
	      .about = "Prints each database query that is slower than a threshold.\n",
	      .examples = "  wallprof dbslower postgres           slower than 1 ms\n"
			  "  wallprof dbslower mysql -p 480 -m 0  every query of one server\n");

static struct error *mysqld_qslower_main(struct command_line *line)
{
	struct db_tool self = {
		.base.tool.run = run_slower,
		.engine = "mysql",
		.min_ns = NS_PER_MS,
	};
	const struct command_option options[] = {
		{ ARGUMENT("PID", "the server"), .target = TARGET_PIDS, .required = true },
		{ ARGUMENT("MIN_MS", "the threshold in milliseconds (default 1)"),
		  .ns = &self.min_ns, .unit_ns = NS_PER_MS, .may_be_zero = true },
		{},
	};

	return probe_tool_main(&self.base, options, line);
}
REGISTER_TOOL(mysqld_qslower, "each slow query of one MariaDB or MySQL server",
	      .about = "Prints each query of MariaDB or MySQL that is slower than a threshold.\n",
	      .examples = "  wallprof mysqld_qslower 480 0.5  slower than 0.5 ms\n");

static struct error *dbstat_main(struct command_line *line)
{
	struct db_tool self = {
		.base.tool.run = run_stat,
		.base.tool.report = report,
	};
	const struct command_option options[] = {
		SHARED_OPTIONS(self, "0"),
		{ OPTION('u', "microseconds", NULL, "count in microseconds, not milliseconds"),
		  .flag = &self.microseconds },
		{ OPTION('i', "interval", "SECONDS", "report this often"),
		  .ns = &self.base.tool.interval_ns, .unit_ns = NS_PER_S },
		{},
	};

	return probe_tool_main(&self.base, options, line);
}
REGISTER_TOOL(dbstat, "how long database queries take, as a histogram",
	      .about = "Shows how long database queries take, as a histogram.\n",
	      .examples = "  wallprof dbstat postgres -u -i 5  in microseconds, every 5 seconds\n");
