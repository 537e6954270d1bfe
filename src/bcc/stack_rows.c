#include "bcc/stack_rows.h"

#include "base/escape.h"
#include "profile/profile.h"
#include "render/json/json.h"

/* A row is a list of items. A folded line has them in order, and a block in reverse. */
enum item_kind {
	ITEM_TASK,
	ITEM_FRAME,
	ITEM_DELIMITER, /* between user and kernel frames */
	ITEM_JOINT,     /* between a thread and its waker */
};

struct item {
	enum item_kind kind;
	const char *name;
	const struct capture_frame *frame; /* NULL for a placeholder */
	const char *role;                  /* of a task */
	uint32_t id;
};

typedef VEC(struct item) item_list;

/* One thread's half of a row. */
struct side {
	const char *comm;
	uint32_t pid, tid;
	uint32_t user_stack, kernel_stack;
	bool has_user, has_kernel; /* whether such a stack should be there */
};

static struct side side_of(const struct stack_rows *rows, uint32_t thread_id, uint32_t user_stack,
			   uint32_t kernel_stack)
{
	const struct capture_thread *thread = &rows->capture->threads.items[thread_id];
	const struct stack_style *style = rows->style;

	return (struct side){
		.comm = thread->comm,
		.pid = capture_thread_process(rows->capture, thread_id)->pid,
		.tid = thread->tid,
		.user_stack = style->only_kernel ? 0 : user_stack,
		.kernel_stack = style->only_user ? 0 : kernel_stack,
		.has_user = !style->only_kernel && thread_id && !thread->kernel_thread,
		.has_kernel = !style->only_user && thread_id && style->layout != LAYOUT_PROFILE,
	};
}

static void add_frames(item_list *items, const struct capture *capture, uint32_t stack,
		       const char *placeholder)
{
	uint32_t ids[CAPTURE_MAX_DEPTH];
	size_t depth = capture_stack_frames(capture, stack, ids);

	if (!depth && placeholder)
		vec_push(items, { .kind = ITEM_FRAME, .name = placeholder });
	for (size_t i = 0; i < depth; i++) {
		const struct capture_frame *frame = &capture->frames.items[ids[i]];

		vec_push(items, { .kind = ITEM_FRAME, .name = frame->name, .frame = frame });
	}
}

/* The task, and then its frames from the root. */
static void add_side(item_list *items, const struct stack_rows *rows, const struct side *side,
		     const char *role)
{
	vec_push(items, { .kind = ITEM_TASK,
			  .name = side->comm,
			  .role = role,
			  .id = rows->style->layout == LAYOUT_PROFILE ? side->pid : side->tid });
	add_frames(items, rows->capture, side->user_stack,
		   side->has_user ? "[Missed User Stack]" : NULL);
	if (rows->style->delimited && side->user_stack && side->kernel_stack)
		vec_push(items, { .kind = ITEM_DELIMITER, .name = "-" });
	add_frames(items, rows->capture, side->kernel_stack,
		   side->has_kernel ? "[Missed Kernel Stack]" : NULL);
}

static item_list list_items(const struct stack_rows *rows, const struct side *target,
			    const struct side *waker)
{
	_cleanup_vec_ item_list waker_items = {};
	item_list items = {};

	switch (rows->style->layout) {
	case LAYOUT_WAKEUP:
		add_side(&items, rows, waker, "waker:");
		vec_push(&items, { .kind = ITEM_TASK, .name = target->comm, .role = "target:" });
		break;
	case LAYOUT_OFF_WAKE:
		add_side(&items, rows, target, "target:");
		vec_push(&items, { .kind = ITEM_JOINT, .name = "--" });
		add_side(&waker_items, rows, waker, "waker:");
		while (waker_items.count)
			vec_push(&items, waker_items.items[--waker_items.count]);
		break;
	default:
		add_side(&items, rows, target, "-");
	}
	return items;
}

static void write_address(FILE *out, struct stack_rows *rows, const struct capture_frame *frame)
{
	unsigned long long address = frame ? frame->address : 0;

	if (frame && frame->kind == FRAME_KERNEL) {
		address = kernel_address_of(&rows->kernel, frame->name);
		address += address ? frame->function_offset : 0;
	}
	if (rows->style->layout == LAYOUT_WAKEUP)
		fprintf(out, "%-16llx ", address);
	else
		fprintf(out, "0x%-16llx ", address);
}

static void write_block_line(FILE *out, struct stack_rows *rows, const struct item *item)
{
	const struct stack_style *style = rows->style;

	fputs("    ", out);
	if (item->kind == ITEM_TASK || item->kind == ITEM_JOINT)
		fprintf(out, "%-16s ", item->role ?: item->name);
	if (item->kind == ITEM_FRAME && style->addresses)
		write_address(out, rows, item->frame);
	if (item->kind == ITEM_DELIMITER && style->layout != LAYOUT_OFF_WAKE)
		fputc('-', out);
	escape_write(out, item->name, ESCAPE_TEXT);
	if (item->frame && item->frame->kind != FRAME_MARKER && style->offsets)
		fprintf(out, "+0x%llx", (unsigned long long)item->frame->function_offset);
	if (item->kind == ITEM_TASK && style->layout != LAYOUT_WAKEUP)
		fprintf(out, style->layout == LAYOUT_OFF_WAKE ? " %u" : " (%u)", item->id);
}

static void write_items(FILE *out, struct stack_rows *rows, const item_list *items)
{
	bool folded = rows->style->folded && !rows->tool->json;

	for (size_t i = 0; i < items->count; i++) {
		const struct item *item = &items->items[folded ? i : items->count - 1 - i];

		if (i)
			fputc(folded ? ';' : '\n', out);
		if (folded)
			escape_write(out, item->name, ESCAPE_FOLDED);
		else
			write_block_line(out, rows, item);
		if (rows->style->annotated && item->frame && item->frame->kind == FRAME_KERNEL)
			fputs("_[k]", out);
	}
}

static json_t *side_object(const struct stack_rows *rows, const struct side *side, bool with_ids,
			   bool with_stacks)
{
	json_t *object = json_pack("{so}", "comm", json_text(side->comm));

	if (with_ids)
		json_object_set_new(object, "pid", json_integer(side->pid));
	if (with_ids && rows->style->layout != LAYOUT_PROFILE)
		json_object_set_new(object, "tid", json_integer(side->tid));
	if (with_stacks)
		json_object_update_new(object,
				       json_pack("{so so}", "user_stack",
						 json_stack(rows->capture, side->user_stack, 0),
						 "kernel_stack",
						 json_stack(rows->capture, 0, side->kernel_stack)));
	return object;
}

static json_t *row_object(const struct stack_rows *rows, const struct side *target,
			  const struct side *waker)
{
	bool by_name = rows->style->layout == LAYOUT_WAKEUP;
	json_t *object = side_object(rows, target, !by_name, !by_name);

	if (by_name || rows->style->layout == LAYOUT_OFF_WAKE)
		json_object_set_new(object, "waker", side_object(rows, waker, !by_name, true));
	return object;
}

/* Rows that would print the same are one row. */
static size_t row_for(struct stack_rows *rows, const item_list *items, const struct side *target,
		      const struct side *waker)
{
	_cleanup_free_ char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	if (!out)
		abort();
	write_items(out, rows, items);
	fclose(out);

	uint32_t number = intern_text(&rows->texts, text);

	if (number > rows->rows.count)
		vec_push(&rows->rows,
			 { .text = intern_get(&rows->texts, number),
			   .object = rows->tool->json ? row_object(rows, target, waker) : NULL });
	return number - 1;
}

static size_t row_of_event(struct stack_rows *rows, const struct capture_event *event)
{
	struct side target = side_of(rows, event->thread, event->user_stack, event->kernel_stack);
	struct side waker =
		side_of(rows, event->waker, event->waker_user_stack, event->waker_kernel_stack);

	waker.comm = profile_waker_name(rows->capture, event);

	_cleanup_vec_ item_list items = list_items(rows, &target, &waker);

	return row_for(rows, &items, &target, &waker);
}

void stack_rows_add(struct stack_rows *rows, const struct capture_event *event, uint64_t value)
{
	const uint32_t ids[] = { event->thread,           event->user_stack,
				 event->kernel_stack,     event->waker,
				 event->waker_user_stack, event->waker_kernel_stack,
				 event->wake_source,      event->flags & EVENT_CLIPPED_END };
	uint32_t key = intern_bytes(&rows->keys, ids, sizeof(ids));

	if (!map_find(&rows->row_of_key, key))
		map_insert(&rows->row_of_key, key)->value = row_of_event(rows, event);
	rows->rows.items[map_value(&rows->row_of_key, key)].value += value;
}

void stack_rows_add_idle(struct stack_rows *rows, unsigned int cpu, uint64_t samples)
{
	struct short_text comm = short_printf("swapper/%u", cpu);
	const struct side idle = { .comm = comm.text };
	_cleanup_vec_ item_list items = list_items(rows, &idle, &idle);

	vec_push(&items, { .kind = ITEM_FRAME, .name = "[idle]" });

	size_t row = row_for(rows, &items, &idle, &idle);

	rows->rows.items[row].value += samples;
}

static int compare_rows(const void *a, const void *b)
{
	const struct stack_row *first = a, *second = b;

	return COMPARE(first->value, second->value) ?: strcmp(first->text, second->text);
}

void stack_rows_print(struct stack_rows *rows)
{
	bool samples = rows->style->layout == LAYOUT_PROFILE;
	json_t *objects = rows->tool->json ? json_array() : NULL;

	vec_sort(&rows->rows, compare_rows);
	if (!objects && !rows->style->folded)
		putchar('\n');
	vec_for_each(row, &rows->rows) {
		unsigned long long shown = samples ? row->value : row->value / NS_PER_US;

		if (!shown)
			continue;
		if (!objects) {
			printf(rows->style->folded ? "%s %llu\n" : "%s\n        %llu\n\n",
			       row->text, shown);
			continue;
		}
		json_object_set_new(row->object, samples ? "samples" : "ns",
				    json_integer((json_int_t)row->value));
		json_array_append(objects, row->object);
	}
	if (objects)
		tool_print_interval(rows->tool, "rows", objects);
}

void stack_rows_deinit(struct stack_rows *rows)
{
	vec_for_each(row, &rows->rows)
		json_decref(row->object);
	vec_deinit(&rows->rows);
	intern_deinit(&rows->texts);
	intern_deinit(&rows->keys);
	map_deinit(&rows->row_of_key);
	kernel_addresses_deinit(&rows->kernel);
}
