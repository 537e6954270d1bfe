#include "diagnose/lock_table.h"

#include "diagnose/measure.h"

/* glibc's readers and writers sleep on two words, at 8 and 12 bytes into the lock. */
#define RWLOCK_WORDS_AT 8ULL

struct builder {
	const struct view *view;
	struct lock_table *table;
	struct map numbers; /* a lock's key -> 1 + its index before sorting */
	uint32_t *lock_of;  /* by event id */
};

static bool is_lock_wait(const struct view *view, uint32_t id)
{
	const struct event_class *class = &view->model->events[id];
	const struct judgement *judged = &view->events[id];

	return judged->verdict == VERDICT_SHOWN && !judged->idle &&
	       (class->kind == KIND_LOCK ||
		(class->kind == KIND_DEADLOCK && class->operation != OP_JOIN));
}

static struct lock_row *row_of(struct builder *builder, uint64_t key)
{
	struct map_entry *entry = map_insert(&builder->numbers, key);

	if (!entry->value) {
		entry->value = builder->table->rows.count + 1;
		vec_push(&builder->table->rows, { .number = entry->value });
	}
	return &builder->table->rows.items[entry->value - 1];
}

static uint64_t key_of_address(uint32_t process, uint64_t address)
{
	return hash_number(address) + process;
}

static void add_wait(struct builder *builder, uint32_t id)
{
	const struct view *view = builder->view;
	const struct capture_event *event = &view->capture->events.items[id];
	const struct capture_resource *lock = &view->capture->resources.items[event->resource];
	const char *name = model_resource(view->model, id);
	bool is_rwlock = view->model->events[id].operation == OP_RWLOCK;
	/* A name such as "row lock" stands for many. */
	bool is_one = lock->type == RESOURCE_FUTEX &&
		      (is_rwlock || (*name && strncmp(name, lock->name, strlen(name)) == 0));
	uint64_t address =
		lock->address - (is_rwlock ? RWLOCK_WORDS_AT + lock->address % RWLOCK_WORDS_AT : 0);
	struct lock_row *row = row_of(builder, is_one ? key_of_address(lock->process, address)
						      : view->model->events[id].resource);

	row->name = *name ? name : "[unknown]";
	builder->lock_of[id] = row->number;
}

static void keep_heaviest(struct tally *stacks, struct lock_stack *out)
{
	map_remove(&stacks->sums, 0);
	for (size_t i = 0; i < LOCK_STACKS; i++) {
		map_for_each(entry, &stacks->sums)
			if (entry->value > out[i].wait_ns)
				out[i] = (struct lock_stack){ entry->key, entry->value };
		map_remove(&stacks->sums, out[i].stack);
	}
}

static void measure(const struct view *view, struct id_list waits, struct lock_row *row)
{
	_cleanup_tally_ struct tally waiters = {};
	_cleanup_tally_ struct tally holders = {};
	struct finding all = {};

	finding_measure(view, waits, &all);
	vec_deinit(&all.other_callers);
	row->process = view->capture->threads.items[all.thread].process;
	row->wait_ns = all.total_ns;
	row->count = all.count;
	row->p99_ns = all.p99_ns;
	row->max_ns = all.max_ns;
	row->thread_count = all.thread_count;
	for (size_t i = 0; i < waits.count; i++) {
		const struct capture_event *event = &view->capture->events.items[waits.ids[i]];
		uint64_t weight_ns = view_weight_ns(view, waits.ids[i]);

		tally_add(&waiters, event->user_stack, weight_ns);
		if (event->wake_source == WAKE_THREAD)
			tally_add(&holders, event->waker_user_stack, weight_ns);
	}
	keep_heaviest(&waiters, row->waiters);
	keep_heaviest(&holders, row->holders);
}

static int compare_rows(const void *left, const void *right)
{
	const struct lock_row *a = left, *b = right;

	return COMPARE(b->wait_ns, a->wait_ns)
		       ?: COMPARE(b->hold ? b->hold->total_ns : 0, a->hold ? a->hold->total_ns : 0)
		       ?: COMPARE(a->number, b->number);
}

struct one_lock {
	const uint32_t *lock_of;
	uint32_t number;
};

static bool is_of_lock(const struct view *view, uint32_t event, const void *context)
{
	const struct one_lock *lock = context;

	(void)view;
	return lock->lock_of[event] == lock->number;
}

void lock_table_init(struct lock_table *table, const struct view *view, size_t explained)
{
	const struct capture *capture = view->capture;
	_cleanup_free_ uint32_t *lock_of = xcalloc(capture->events.count, sizeof(*lock_of));
	_cleanup_(buckets_deinit) struct buckets waits = {};
	struct builder builder = { .view = view, .table = table, .lock_of = lock_of };

	*table = (struct lock_table){};
	for (uint32_t id = 1; id < capture->events.count; id++)
		if (is_lock_wait(view, id))
			add_wait(&builder, id);
	buckets_fill(&waits, table->rows.count + 1, lock_of, capture->events.count);
	vec_for_each(row, &table->rows)
		measure(view, buckets_get(&waits, row->number), row);
	for (size_t id = 1; id < capture->holds.count; id++) {
		const struct capture_hold *hold = &capture->holds.items[id];
		struct lock_row *row =
			row_of(&builder, key_of_address(hold->process, hold->address));

		row->hold = hold;
		row->process = hold->process;
		row->name = row->name ?: hold->name;
	}
	map_deinit(&builder.numbers);
	vec_sort(&table->rows, compare_rows);
	for (size_t i = 0; i < table->rows.count && i < explained; i++)
		if (table->rows.items[i].count)
			table->rows.items[i].findings = findings_create(
				view, is_of_lock,
				&(struct one_lock){ lock_of, table->rows.items[i].number });
}

void lock_table_deinit(struct lock_table *table)
{
	vec_for_each(row, &table->rows)
		findings_destroyp(&row->findings);
	vec_deinit(&table->rows);
}
