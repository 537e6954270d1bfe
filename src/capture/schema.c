#include "capture/schema.h"

#define COLUMN(name, field, ...)                                                   \
	{                                                                          \
		name, offsetof(ROW, field), sizeof(((ROW *)0)->field), __VA_ARGS__ \
	}
#define NUMBER(field) COLUMN(#field, field, COLUMN_NUMBER, 0)
#define ENUM(field, count) COLUMN(#field, field, COLUMN_NUMBER, count)
#define TIME(field) COLUMN(#field, field, COLUMN_TIME, 0)
#define ID(field, table) COLUMN(#field, field, COLUMN_ID, table)
#define OWNER(field, table) COLUMN(#field, field, COLUMN_OWNER, table)
#define TEXT(field) COLUMN(#field, field, COLUMN_TEXT, 0)
#define LEDGER                                                                     \
	COLUMN("running_ns", state_ns[STATE_RUNNING], COLUMN_TIME, 0),             \
		COLUMN("runnable_ns", state_ns[STATE_RUNNABLE], COLUMN_TIME, 0),   \
		COLUMN("throttled_ns", state_ns[STATE_THROTTLED], COLUMN_TIME, 0), \
		COLUMN("blocked_ns", state_ns[STATE_BLOCKED], COLUMN_TIME, 0)

#define ROW struct capture_info
static const struct schema_column infos_columns[] = {
	NUMBER(start_unix_ns), TIME(window_ns), TIME(cpu_period_ns), NUMBER(cpu_count),
	ENUM(complete, 2),     TEXT(target),    TEXT(version),       TEXT(hostname),
	TEXT(kernel),          TEXT(machine),   TEXT(resume_hook),   TEXT(request),
};
#undef ROW

#define ROW struct capture_process
static const struct schema_column processes_columns[] = {
	NUMBER(pid),        NUMBER(parent_pid), TEXT(comm),         TEXT(executable),
	TEXT(cgroup),       TEXT(runtime),      TEXT(command_line), TEXT(container),
	TEXT(container_id), TEXT(pod),          TEXT(namespace),
};
#undef ROW

#define ROW struct capture_thread
static const struct schema_column threads_columns[] = {
	OWNER(process, TABLE_PROCESSES),
	NUMBER(tid),
	TEXT(comm),
	ENUM(role, THREAD_ROLE_COUNT),
	ENUM(kernel_thread, 2),
	TIME(start_ns),
	TIME(end_ns),
	LEDGER,
	NUMBER(switches),
};
#undef ROW

#define ROW struct capture_frame
static const struct schema_column frames_columns[] = {
	TEXT(name),      TEXT(module),
	TEXT(build_id),  ENUM(kind, FRAME_KIND_COUNT),
	NUMBER(address), NUMBER(function_offset),
};
#undef ROW

#define ROW struct capture_line
static const struct schema_column lines_columns[] = {
	OWNER(frame, TABLE_FRAMES),
	TEXT(function),
	TEXT(file),
	NUMBER(line),
};
#undef ROW

#define ROW struct capture_stack
static const struct schema_column stacks_columns[] = {
	ID(parent, TABLE_STACKS),
	OWNER(frame, TABLE_FRAMES),
};
#undef ROW

#define ROW struct capture_resource
static const struct schema_column resources_columns[] = {
	ENUM(type, RESOURCE_TYPE_COUNT),
	TEXT(name),
	TEXT(detail),
	NUMBER(flags),
	NUMBER(address),
	ID(process, TABLE_PROCESSES),
	NUMBER(peer_pid),
	TIME(quota_ns),
	TIME(period_ns),
};
#undef ROW

#define ROW struct capture_call
static const struct schema_column calls_columns[] = { TEXT(name) };
#undef ROW

#define ROW struct capture_label
static const struct schema_column labels_columns[] = { TEXT(text) };
#undef ROW

#define ROW struct capture_request
static const struct schema_column requests_columns[] = {
	OWNER(thread, TABLE_THREADS),
	COLUMN("goroutine", task, COLUMN_NUMBER, 0),
	ID(label, TABLE_LABELS),
	ID(literal, TABLE_LABELS),
	TIME(start_ns),
	TIME(duration_ns),
	LEDGER,
	NUMBER(flags),
};
#undef ROW

#define ROW struct capture_hold
static const struct schema_column holds_columns[] = {
	OWNER(process, TABLE_PROCESSES),
	NUMBER(address),
	NUMBER(size),
	TEXT(name),
	TIME(count),
	TIME(total_ns),
	TIME(max_ns),
};
#undef ROW

#define ROW struct capture_event
static const struct schema_column events_columns[] = {
	OWNER(thread, TABLE_THREADS),
	ENUM(state, STATE_COUNT),
	TIME(start_ns),
	TIME(duration_ns),
	TIME(weight_ns),
	NUMBER(flags),
	NUMBER(cpu),
	NUMBER(task_state),
	ID(user_stack, TABLE_STACKS),
	ID(kernel_stack, TABLE_STACKS),
	ID(call, TABLE_CALLS),
	NUMBER(operation),
	ID(resource, TABLE_RESOURCES),
	ID(holder, TABLE_THREADS),
	ENUM(wake_source, WAKE_SOURCE_COUNT),
	ID(waker, TABLE_THREADS),
	ID(waker_user_stack, TABLE_STACKS),
	ID(waker_kernel_stack, TABLE_STACKS),
	COLUMN("goroutine", task, COLUMN_NUMBER, 0),
};
#undef ROW

#define ROW struct capture_threshold
static const struct schema_column thresholds_columns[] = {
	TIME(time_ns),
	TIME(threshold_ns),
	ID(process, TABLE_PROCESSES),
	TIME(cpu_period_ns),
};
#undef ROW

#define ROW struct capture_loss
static const struct schema_column losses_columns[] = {
	TIME(time_ns), TEXT(cause), TIME(events), TIME(lost_ns), TEXT(cure),
};
#undef ROW

#define ROW struct capture_note
static const struct schema_column notes_columns[] = { TEXT(text) };
#undef ROW

#define ROW struct capture_service
static const struct schema_column services_columns[] = {
	OWNER(process, TABLE_PROCESSES),
	ENUM(type, RESOURCE_TYPE_COUNT),
	TEXT(listen),
	NUMBER(net_namespace),
};
#undef ROW

#define ROW struct capture_bucket
static const struct schema_column buckets_columns[] = {
	OWNER(service, TABLE_SERVICES),
	ID(route, TABLE_LABELS),
	ENUM(outcome, OUTCOME_COUNT),
	ENUM(internal, 2),
	TIME(low_ns),
	TIME(high_ns),
	TIME(count),
	TIME(total_ns),
	TIME(queued_ns),
	TIME(connections),
};
#undef ROW

#define ROW struct capture_socket_request
static const struct schema_column socket_requests_columns[] = {
	OWNER(service, TABLE_SERVICES),
	ID(route, TABLE_LABELS),
	ENUM(outcome, OUTCOME_OPEN_AT_END + 1),
	NUMBER(flags),
	TIME(start_ns),
	TIME(duration_ns),
	TIME(weight_ns),
	TIME(earlier_ns),
	TIME(read_ns),
	TIME(received_ns),
	TIME(handover_ns),
	TIME(reply_ns),
	TIME(stalled_ns),
	LEDGER,
	ID(thread, TABLE_THREADS),
	NUMBER(task),
	ID(reply_thread, TABLE_THREADS),
	NUMBER(reply_task),
	NUMBER(connection),
	NUMBER(key),
	NUMBER(request_bytes),
	NUMBER(reply_bytes),
};
#undef ROW

#define ROW struct capture_socket_call
static const struct schema_column socket_calls_columns[] = {
	OWNER(peer, TABLE_RESOURCES),
	ENUM(outcome, OUTCOME_OPEN_AT_END + 1),
	NUMBER(flags),
	TIME(start_ns),
	TIME(duration_ns),
	TIME(weight_ns),
	TIME(earlier_ns),
	TIME(connect_ns),
	TIME(answer_ns),
	TIME(received_ns),
	TIME(stalled_ns),
	OWNER(thread, TABLE_THREADS),
	NUMBER(task),
	ID(read_thread, TABLE_THREADS),
	NUMBER(read_task),
	NUMBER(connection),
	NUMBER(key),
	NUMBER(parent_key),
	NUMBER(retransmits),
};
#undef ROW

#define TABLE(constant, name, type) \
	[constant] = { #name, sizeof(type), name##_columns, ARRAY_SIZE(name##_columns) },
const struct schema_table capture_tables[TABLE_COUNT] = { CAPTURE_TABLES(TABLE) };

char *finish_sql(sqlite3_str *sql)
{
	char *built = sqlite3_str_finish(sql);
	char *copy = xstrdup(built ?: "");

	sqlite3_free(built);
	return copy;
}

char *table_create_sql(const struct schema_table *table)
{
	sqlite3_str *sql = sqlite3_str_new(NULL);

	sqlite3_str_appendf(sql, "CREATE TABLE %s (id INTEGER PRIMARY KEY", table->name);
	for (size_t i = 0; i < table->column_count; i++) {
		const struct schema_column *column = &table->columns[i];

		sqlite3_str_appendf(sql, ", %s %s%s", column->name,
				    column->type == COLUMN_TEXT ? "TEXT" : "INTEGER",
				    column->type == COLUMN_ID ? "" : " NOT NULL");
		if (column->type == COLUMN_ID || column->type == COLUMN_OWNER)
			sqlite3_str_appendf(sql, " REFERENCES %s",
					    capture_tables[column->limit].name);
	}
	sqlite3_str_appendall(sql, ")");
	return finish_sql(sql);
}

char *table_insert_sql(const struct schema_table *table, size_t row_count)
{
	sqlite3_str *sql = sqlite3_str_new(NULL);

	/* With any other clause, SQLite keeps a journal to undo the first of several rows. */
	sqlite3_str_appendf(sql, "INSERT OR %s INTO %s VALUES", row_count > 1 ? "FAIL" : "REPLACE",
			    table->name);
	for (size_t row = 0; row < row_count; row++) {
		sqlite3_str_appendall(sql, row ? ", (?" : " (?");
		for (size_t i = 0; i < table->column_count; i++)
			sqlite3_str_appendall(sql, ", ?");
		sqlite3_str_appendall(sql, ")");
	}
	return finish_sql(sql);
}

char *table_select_sql(const struct schema_table *table)
{
	sqlite3_str *sql = sqlite3_str_new(NULL);

	sqlite3_str_appendall(sql, "SELECT id");
	for (size_t i = 0; i < table->column_count; i++)
		sqlite3_str_appendf(sql, ", %s", table->columns[i].name);
	/* In the table's own order: a sort would read all of a damaged one before giving a row. */
	sqlite3_str_appendf(sql, " FROM %s NOT INDEXED", table->name);
	return finish_sql(sql);
}

bool column_holds(const struct schema_column *column, uint64_t value,
		  const size_t counts[TABLE_COUNT])
{
	switch (column->type) {
	case COLUMN_TIME:
		return value < COLUMN_MAX_TIME_NS;
	case COLUMN_ID:
		return value < counts[column->limit];
	case COLUMN_OWNER:
		return value && value < counts[column->limit];
	default:
		if (column->limit)
			return value < column->limit;
		return column->size == sizeof(value) || !(value >> column->size * 8);
	}
}

uint64_t column_get(const struct schema_column *column, const void *row)
{
	const void *field = (const char *)row + column->offset;

	switch (column->size) {
	case 1:
		return *(const uint8_t *)field;
	case 2:
		return *(const uint16_t *)field;
	case 4:
		return *(const uint32_t *)field;
	default:
		return *(const uint64_t *)field;
	}
}

const char *column_text(const struct schema_column *column, const void *row)
{
	return *(const char *const *)((const char *)row + column->offset) ?: "";
}

void column_set(const struct schema_column *column, void *row, uint64_t value)
{
	void *field = (char *)row + column->offset;

	switch (column->size) {
	case 1:
		*(uint8_t *)field = value;
		break;
	case 2:
		*(uint16_t *)field = value;
		break;
	case 4:
		*(uint32_t *)field = value;
		break;
	default:
		*(uint64_t *)field = value;
	}
}
