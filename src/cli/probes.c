/* wallprof probes */
#include "base/escape.h"
#include "base/pattern.h"
#include "base/units.h"
#include "command/command.h"
#include "probe/locate.h"
#include "probe/outline.h"
#include "probe/spec.h"

struct listing {
	const char *pattern; /* or NULL */
	size_t count;
};

static bool is_wanted(const struct listing *listing, const char *name)
{
	return !listing->pattern || strstr(name, listing->pattern) ||
	       pattern_matches(listing->pattern, name);
}

static void print_line(struct listing *listing, const char *spec, const struct error *refusal)
{
	escape_write(stdout, spec, ESCAPE_TEXT);
	if (refusal)
		printf("  (refused: %s)", refusal->message);
	putchar('\n');
	listing->count++;
}

static int compare_names(const void *left, const void *right)
{
	return strcmp((*(const struct function *const *)left)->name,
		      (*(const struct function *const *)right)->name);
}

static void list_functions(struct listing *listing, struct binary *binary)
{
	_cleanup_vec_ VEC(const struct function *) wanted = {};
	struct error *refusal = NULL;

	vec_for_each(function, &binary->functions)
		if (function_is_callable(function) && is_wanted(listing, function->name))
			vec_push(&wanted, function);
	vec_sort(&wanted, compare_names);
	for (size_t i = 0; i < wanted.count; i++) {
		const struct function *function = wanted.items[i];
		_cleanup_(outline_deinit) struct outline outline = {};

		if (listing->pattern && !refusal)
			refusal = outline_init(&outline, binary, function, false);
		/* Overloads and clones share a name, and are timed together. */
		if (i + 1 < wanted.count && strcmp(function->name, wanted.items[i + 1]->name) == 0)
			continue;

		_cleanup_free_ char *spec =
			xasprintf("%s:%s", binary->object->module, function->name);

		print_line(listing, spec, refusal);
		error_destroy(take_ptr(&refusal));
	}
}

static void list_file(struct listing *listing, struct object *object)
{
	_cleanup_(binary_deinit) struct binary binary;
	_cleanup_(intern_deinit) struct intern listed = {};

	binary_init(&binary, object);
	list_functions(listing, &binary);
	vec_for_each(usdt, &binary.usdts) {
		_cleanup_free_ char *spec = xasprintf("usdt:%s:%s", usdt->provider, usdt->name);
		size_t known = intern_count(&listed);

		if ((is_wanted(listing, spec) || is_wanted(listing, usdt->name)) &&
		    intern_text(&listed, spec) > known)
			print_line(listing, spec, NULL);
	}
}

static struct error *find_files(struct object_store *store, const char *name, object_list *objects)
{
	struct object *object;
	uint64_t pid;

	if (!name[strspn(name, "0123456789")]) {
		TRY(parse_number("PID", name, 1, INT32_MAX, &pid));
		return locate_in_process(store, (pid_t)pid, objects);
	}

	_cleanup_free_ char *here = xasprintf("./%s", name);

	TRY(locate_file(store, *name != '/' && access(here, F_OK) == 0 ? here : name, &object));
	vec_push(objects, object);
	return NULL;
}

static struct error *probes_main(struct command_line *line)
{
	_cleanup_(notes_deinit) struct notes notes = {};
	_cleanup_(object_store_deinit) struct object_store store = { .notes = &notes };
	_cleanup_(object_list_release) object_list objects = {};
	struct listing listing = {};
	const char *name = NULL;
	const struct command_option rows[] = {
		{ ARGUMENT("PID|FILE",
			   "a process, a path, a program in PATH, or a library such as c"),
		  .text = &name, .required = true },
		{ ARGUMENT("PATTERN", "a part of a name, or all of it with * for any text"),
		  .text = &listing.pattern },
		{},
	};

	line->stray_hint = "put a pattern with * in quotes";
	TRY(options_parse(line, rows));
	TRY(find_files(&store, name, &objects));
	vec_for_each(object, &objects)
		list_file(&listing, *object);
	if (listing.count)
		return NULL;
	return error_hint(error_new("%s has no function or USDT probe%s%s", name,
				    listing.pattern ? " like " : "", listing.pattern ?: ""),
			  "a stripped file names only what it exports: install its debug symbols");
}
REGISTER_COMMAND(
	probes, "list the functions and USDT probes that can be timed",
	.about = "Lists the functions and USDT probes that --request and funclatency can be\n"
		 "given, one a line. With a PATTERN, each function is checked, and those that\n"
		 "cannot be probed safely are marked with the reason.\n",
	.examples = "  sudo wallprof probes 4121 'handle_*'\n"
		    "  wallprof probes /usr/lib/postgresql/15/bin/postgres usdt:\n");
