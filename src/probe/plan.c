#include "probe/plan.h"

#include "base/lock.h"
#include "base/pattern.h"
#include "probe/lock_functions.h"
#include "probe/outline.h"

enum {
	MAX_FUNCTIONS = 1000
};

void attach_log_init(struct attach_log *log)
{
	*log = (struct attach_log){ .lock = PTHREAD_MUTEX_INITIALIZER };
}

void attach_log_deinit(struct attach_log *log)
{
	intern_deinit(&log->names);
	vec_deinit(&log->functions);
	notes_deinit(&log->notes);
}

int32_t attach_log_add_function(struct attach_log *log, struct timed_function function)
{
	HOLD(&log->lock);
	int32_t number = (int32_t)log->functions.count;

	function.name = intern_get(&log->names, intern_text(&log->names, function.name));
	vec_push(&log->functions, function);
	return number;
}

size_t attach_log_function_count(struct attach_log *log)
{
	HOLD(&log->lock);

	return log->functions.count;
}

struct timed_function attach_log_function(struct attach_log *log, int32_t number)
{
	HOLD(&log->lock);

	return log->functions.items[number];
}

void attach_log_post(struct attach_log *log, struct error *error)
{
	if (!error)
		return;
	pthread_mutex_lock(&log->lock);
	notes_add(&log->notes, "%s%s%s", error->message, error->hint ? "; " : "",
		  error->hint ?: "");
	pthread_mutex_unlock(&log->lock);
	error_destroy(error);
}

struct planner {
	const struct spec *spec;
	struct binary *binary;
	struct attach_log *log;
	site_list *sites;
	struct map placed; /* an address and a role: functions may share their returns */
};

static void planner_deinit(struct planner *planner)
{
	map_deinit(&planner->placed);
}

static struct probe_site *add_site(struct planner *planner, uint64_t address,
				   union site_cookie cookie)
{
	uint64_t offset;

	if (map_insert(&planner->placed, address << 4 | cookie.role)->value++ ||
	    !binary_offset(planner->binary, address, &offset))
		return NULL;
	vec_push(planner->sites, { .offset = offset, .cookie = cookie });
	return &planner->sites->items[planner->sites->count - 1];
}

static void add_ends(struct planner *planner, const struct function *function,
		     struct outline *outline)
{
	if (outline->open_ended && !planner->spec->is_pattern)
		outline_find_callers(outline, planner->binary, function);
	vec_for_each(address, &outline->returns)
		add_site(planner, *address,
			 (union site_cookie){ .role = SITE_RETURN, .in_task = function->in_task });
	vec_for_each(address, &outline->after_calls) {
		union site_cookie cookie = { .role = SITE_AFTER_CALL };
		uint64_t offset;

		if (binary_offset(planner->binary, *address, &offset) &&
		    distance_to_safe_site(planner->binary->file, offset, &cookie.value))
			add_site(planner, *address + cookie.value, cookie);
	}
}

static struct error *add_function(struct planner *planner, const struct function *function,
				  enum site_role role)
{
	_cleanup_(outline_deinit) struct outline outline = {};
	struct binary *binary = planner->binary;
	struct error *refusal =
		outline_init(&outline, binary, function, planner->spec->kind != SPEC_FUNCTION);
	bool ends = role == SITE_ENTRY || role == SITE_MARIADB || role == SITE_MYSQL;
	union site_cookie entry = { .role = role,
				    .frame_size = outline.frame_size,
				    .in_task = function->in_task,
				    .task_id_word = binary->tasks.id / 8,
				    .tail_calls = outline.tail_calls,
				    .open_ended = ends && outline.open_ended };

	if (refusal)
		return error_wrap(refusal, "will not probe %s in %s", function->name,
				  binary->object->module);

	/* Single-stepping a return instruction costs several times as much. */
	bool uretprobe = planner->spec->may_use_uretprobes && !outline.tail_calls &&
			 is_self_contained(binary, function);

	if (uretprobe) {
		outline.entry = function->address;
		outline.returns.count = entry.frame_size = 0;
	}
	if (map_find(&planner->placed, outline.entry << 4 | role))
		return NULL;
	if (role == SITE_PG_ACTIVITY) {
		uint64_t port, size;

		if (!object_find_symbol(binary->object, "MyProcPort", &port, &size))
			return error_new("%s lacks the symbol MyProcPort", binary->object->module);
		entry.value = (int32_t)(port - outline.entry);
	} else if (ends) {
		const char *name =
			planner->spec->kind == SPEC_LOCKS ? function->symbol : function->name;

		entry.value = attach_log_add_function(
			planner->log, (struct timed_function){ name, binary->tasks });
	}

	const struct probe_site *first = add_site(planner, outline.entry, entry);

	if (first && uretprobe)
		vec_push(planner->sites, { .offset = first->offset,
					   .cookie.role = SITE_AFTER_CALL,
					   .uretprobe = true });
	if (ends)
		add_ends(planner, function, &outline);
	return NULL;
}

static struct error *plan_functions(struct planner *planner)
{
	const struct spec *spec = planner->spec;
	size_t count = 0;

	vec_for_each(function, &planner->binary->functions)
		count += spec_matches_function(spec, function);
	if (count > MAX_FUNCTIONS)
		return error_hint(error_new("%s matches %zu functions of %s", spec->text, count,
					    planner->binary->object->module),
				  "narrow it to %d at most", MAX_FUNCTIONS);
	vec_for_each(function, &planner->binary->functions) {
		if (!spec_matches_function(spec, function))
			continue;

		struct error *refusal = add_function(planner, function, SITE_ENTRY);

		if (refusal && !spec->is_pattern)
			return error_hint(refusal, "time a function that calls it");
		attach_log_post(planner->log, refusal);
	}
	return NULL;
}

static struct error *plan_locks(struct planner *planner)
{
	vec_for_each(function, &planner->binary->functions)
		if (lock_function_find(function->symbol))
			TRY(add_function(planner, function, SITE_ENTRY));
	return NULL;
}

/* The notes are no proof of where an instruction begins, but a USDT site always is a nop. */
static bool is_nop(const struct binary *binary, uint64_t address)
{
#ifdef ARCH_X86_64
	static const uint8_t nop[] = { 0x90 };
#else
	static const uint8_t nop[] = { 0x1f, 0x20, 0x03, 0xd5 };
#endif
	uint8_t bytes[sizeof(nop)];

	return elf_file_read_at(binary->file, address, bytes, sizeof(bytes)) &&
	       memcmp(bytes, nop, sizeof(nop)) == 0;
}

static struct error *plan_usdt(struct planner *planner)
{
	const struct spec *spec = planner->spec;
	const struct binary *binary = planner->binary;
	size_t starts = 0, ends = 0;

	vec_for_each(usdt, &binary->usdts) {
		bool is_start = usdt_name_is(usdt->name, spec->start);

		if (strcmp(usdt->provider, spec->provider) != 0 ||
		    (!is_start && !usdt_name_is(usdt->name, spec->end)))
			continue;
		if (!is_nop(binary, usdt->address))
			return error_new("will not probe %s:%s in %s: its note points to no nop",
					 usdt->provider, usdt->name, binary->object->module);

		struct probe_site *site =
			add_site(planner, usdt->address,
				 (union site_cookie){ .role = is_start ? SITE_START : SITE_END });

		if (site && usdt->semaphore &&
		    !binary_offset(binary, usdt->semaphore, &site->semaphore_offset))
			return error_new(
				"cannot enable %s:%s in %s: its semaphore is not in the file",
				usdt->provider, usdt->name, binary->object->module);
		++*(is_start ? &starts : &ends);
	}
	if (!starts || !ends) {
		planner->sites->count = 0;
		return NULL;
	}

	_cleanup_free_ char *name = xasprintf("%s:%s", spec->provider, spec->start);
	int32_t number =
		attach_log_add_function(planner->log, (struct timed_function){ .name = name });

	vec_for_each(site, planner->sites)
		site->cookie.value = number;
	return NULL;
}

/*
 * The servers export these, so they need no USDT probes. PostgreSQL tells pg_stat_activity of each
 * statement, prepared or not, and of the idleness after it: one site gives start, end and text.
 */
static const struct server_function {
	enum spec_kind kind;
	const char *symbol;
	enum site_role role;
	bool is_main;
} server_functions[] = {
	{ SPEC_POSTGRES, "pgstat_report_activity", SITE_PG_ACTIVITY, true },
	{ SPEC_POSTGRES, "CreateCachedPlan", SITE_PG_PLAN, false },
	{ SPEC_MYSQL, "_Z16dispatch_command19enum_server_commandP3THDPcj*", SITE_MARIADB, true },
	{ SPEC_MYSQL, "_Z16dispatch_commandP3THDPK8COM_DATA19enum_server_command", SITE_MYSQL,
	  true },
	/* These see the text of a prepared statement when it runs, however long ago it was made. */
	{ SPEC_MYSQL, "_ZN11Query_cache21send_result_to_clientEP3THDPcj", SITE_MARIADB_TEXT,
	  false },
	{ SPEC_MYSQL, "_Z11alloc_queryP3THDPKcm", SITE_MYSQL_TEXT, false },
};

static struct error *plan_server(struct planner *planner)
{
	bool has_main = false;

	vec_for_each(function, &planner->binary->functions) {
		for (size_t i = 0; i < ARRAY_SIZE(server_functions); i++) {
			const struct server_function *wanted = &server_functions[i];

			if (wanted->kind != planner->spec->kind || strchr(function->symbol, '.') ||
			    !pattern_matches(wanted->symbol, function->symbol))
				continue;
			TRY(add_function(planner, function, wanted->role));
			has_main |= wanted->is_main;
		}
	}
	if (!has_main)
		planner->sites->count = 0;
	return NULL;
}

static bool is_planned(const void *context, const struct function *function)
{
	const struct spec *spec = context;

	if (spec->kind == SPEC_FUNCTION)
		return spec_matches_function(spec, function);
	if (spec->kind == SPEC_LOCKS)
		return lock_function_find(function->symbol);
	for (size_t i = 0; i < ARRAY_SIZE(server_functions); i++)
		if (server_functions[i].kind == spec->kind &&
		    pattern_matches(server_functions[i].symbol, function->symbol))
			return true;
	return false;
}

struct function_filter plan_filter(const struct spec *spec)
{
	return (struct function_filter){ is_planned, spec };
}

struct error *plan_sites(const struct spec *spec, struct binary *binary, struct attach_log *log,
			 site_list *sites)
{
	static struct error *(*const planners[])(struct planner *) = {
		[SPEC_FUNCTION] = plan_functions, [SPEC_USDT] = plan_usdt,
		[SPEC_POSTGRES] = plan_server,    [SPEC_MYSQL] = plan_server,
		[SPEC_LOCKS] = plan_locks,
	};
	_cleanup_(planner_deinit) struct planner planner = {
		.spec = spec, .binary = binary, .log = log, .sites = sites
	};
	struct error *error = planners[spec->kind](&planner);

	if (error)
		sites->count = 0;
	return error;
}
