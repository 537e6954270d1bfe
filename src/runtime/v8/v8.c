/* V8, as in Node: read from its memory where the version is known, and else from a perf map. */
#include "runtime/runtime.h"
#include "runtime/v8/frames.h"
#include "runtime/v8/thread_pool.h"

/* Cuts ":NUMBER" off the end, and returns the number or 0. */
static uint32_t cut_number(char *text)
{
	char *colon = strrchr(text, ':');

	if (!colon || !colon[1] || colon[1 + strspn(colon + 1, "0123456789")])
		return 0;
	*colon = '\0';
	return strtoul(colon + 1, NULL, 10);
}

/* A getter is "get size", and a path may hold spaces too. */
static char *find_place(char *text)
{
	return strstr(text, " /") ?: strstr(text, " file://") ?: strrchr(text, ' ');
}

/* A sign gives the tier. "o*" is code that is entered in mid-loop, and "*'" is specialised. */
static char *skip_tier(char *text)
{
	char *sign = text + (*text == 'o');

	if (*sign == '+' || *sign == '*')
		return sign + 1 + (sign[1] == '\'');
	return text + (*text == '~' || *text == '^');
}

/* "JS:*handle /srv/app.js:10:20" */
static bool parse_name(char *text, struct arena *arena, struct jit_name *name)
{
	static const char *const kinds[] = { "JS:",     "LazyCompile:", "Function:",
					     "Script:", "Eval:",        "InterpretedFunction:" };
	char *function = NULL;

	for (size_t i = 0; !function && i < ARRAY_SIZE(kinds); i++)
		if (!strncmp(text, kinds[i], strlen(kinds[i])))
			function = text + strlen(kinds[i]);
	if (!function)
		return false;
	function = skip_tier(function);

	char *place = find_place(function);

	if (place) {
		*place++ = '\0';
		name->line = cut_number(place);
		name->line = cut_number(place) ?: name->line;
		name->file = place;
	}
	name->function = function;
	if (!*function)
		name->function = place ? arena_printf(arena, "(anonymous %s:%u)", basename(place),
						      name->line)
				       : "(anonymous)";
	return true;
}

/* v8_open() tells of a version that is not known. */
static void advise(const void *state, const struct jit_process *process)
{
	if (!state && !process->has_perf_map)
		notes_add(
			process->notes,
			"the JavaScript frames of Node process %d cannot be read from its memory; "
			"see `wallprof doctor`, or start it as `node --perf-basic-prof "
			"--interpreted-frames-native-stack`",
			process->owner->pid);
}

static const struct runtime v8_runtime = {
	.jit = { .modules = V8_MODULES,
		 .interpreter = "Builtins_*",
		 .parse_name = parse_name,
		 .open = v8_open,
		 .close = v8_close,
		 .find = v8_find,
		 .amended_modules = V8_MODULES,
		 .amend_in_file = v8_amend_in_file,
		 .forget = v8_forget,
		 .advise = advise },
	.attach = thread_pool_attach,
	.detach = thread_pool_detach,
	.tasks = &thread_pool_task_traits,
	.look_at_tasks = thread_pool_look,
	.end_tasks = thread_pool_end,
};
REGISTER_RUNTIME(v8_runtime);
