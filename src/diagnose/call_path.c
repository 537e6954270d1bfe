#include "diagnose/call_path.h"

#include <ctype.h>

#include "model/user_stack.h"

enum {
	MAX_CALLERS = 6,

	PATH_WIDTH = 86, /* a second caller is added only if the path stays within it */
	LONG_NAME = 40,
};

/* A bracket opens arguments after a name; "<T as Trait>::f" and "(*T).f" start with one. */
char *short_name(const char *name)
{
	char *result = xstrdup(name), *out = result;
	size_t depth = 0;

	if (strlen(name) <= LONG_NAME || strstr(name, "operator"))
		return result;
	for (const char *at = name; *at; at++) {
		bool follows_name =
			at > name && (isalnum((uint8_t)at[-1]) || at[-1] == '_' || at[-1] == '>');

		if ((*at == '<' || *at == '(') && (depth || follows_name))
			depth++;
		else if (depth && (*at == ')' || (*at == '>' && at[-1] != '-')))
			depth--;
		else if (!depth)
			*out++ = *at;
	}
	*out = '\0';
	return result;
}

static void prepend(char **path, const char *name)
{
	_cleanup_free_ char *rest = *path;
	_cleanup_free_ char *brief = short_name(name);

	*path = xasprintf("%s%s%s", brief, *rest ? " > " : "", rest);
}

/* Takes the frames below the site, and returns the stack above them. */
static uint32_t add_library_frames(const struct view *view, uint32_t stack, char **path)
{
	const struct capture *capture = view->capture;
	const char *function = model_function(view->model, stack);
	const char *libc_entry = NULL, *called = NULL;

	for (; stack && frame_is_libc(stack_leaf(capture, stack)) &&
	       stack_leaf(capture, stack)->name != function;
	     stack = capture->stacks.items[stack].parent)
		libc_entry = frame_is_named(stack_leaf(capture, stack))
				     ? stack_leaf(capture, stack)->name
				     : libc_entry;
	for (; stack && stack_leaf(capture, stack)->name != function;
	     stack = capture->stacks.items[stack].parent)
		called = frame_is_named(stack_leaf(capture, stack))
				 ? stack_leaf(capture, stack)->name
				 : called;
	if (libc_entry && !(called && strcmp(libc_entry, "syscall") == 0))
		prepend(path, libc_entry);
	if (called)
		prepend(path, called);
	return stack;
}

static bool has_named_caller(const struct view *view, uint32_t stack)
{
	for (; stack; stack = view->capture->stacks.items[stack].parent)
		if (view->model->user[stack].own &&
		    frame_is_named(stack_leaf(view->capture, stack)))
			return true;
	return false;
}

/* The stack that ends in the innermost frame from the user's own source files, or 0. */
static uint32_t own_source(const struct view *view, uint32_t stack)
{
	const struct capture_stack *stacks = view->capture->stacks.items;

	while (stack && !(view->model->user[stack].own &&
			  map_find(&view->model->lines, stacks[stack].frame)))
		stack = stacks[stack].parent;
	return stack;
}

/* Returns the stack of the callers that there was no room for, or 0. */
static uint32_t add_callers(const struct view *view, uint32_t stack, size_t width, char **path)
{
	const struct capture *capture = view->capture;
	bool only_named = has_named_caller(view, stack);
	size_t callers = 0;
	const char *previous = NULL;

	for (; stack; stack = capture->stacks.items[stack].parent) {
		const struct capture_frame *frame = stack_leaf(capture, stack);

		if (callers && (!view->model->user[stack].own || frame->name == previous ||
				(only_named && !frame_is_named(frame))))
			continue;

		_cleanup_free_ char *brief = short_name(frame->name);

		if (callers == MAX_CALLERS || (callers && strlen(*path) + strlen(brief) > width)) {
			prepend(path, "...");
			break;
		}
		prepend(path, frame->name);
		previous = frame->name;
		callers++;
	}
	return stack;
}

char *call_path(const struct view *view, uint32_t user_stack)
{
	_cleanup_free_ char *tail = xstrdup("");
	uint32_t site = add_library_frames(view, user_stack, &tail), own = own_source(view, site);
	char *path = xstrdup(tail);

	/* A parent's id is below its child's. */
	if (add_callers(view, site, PATH_WIDTH, &path) < own || !own)
		return path;
	/* Libraries that no preset knows must not crowd the user's own frames out. */
	free(path);
	path = take_ptr(&tail);
	add_callers(view, site, 0, &path);
	add_callers(view, own, PATH_WIDTH, &path);
	return path;
}
