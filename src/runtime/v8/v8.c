/* V8, as in Node: its names in a perf map, and the flags that write one. */
#include "runtime/runtime.h"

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

static void advise(const void *state, const struct jit_process *process)
{
	(void)state;
	if (!process->has_perf_map ||
	    !runtime_has_setting(process->owner->tid, "--interpreted-frames-native-stack"))
		notes_add(process->notes,
			  "Node process %d does not name all of its JavaScript frames; start it as "
			  "`node --perf-basic-prof --interpreted-frames-native-stack`",
			  process->owner->pid);
}

static const struct runtime v8_runtime = {
	.jit = { .modules = "libnode.so* node*",
		 .interpreter = "Builtins_*",
		 .parse_name = parse_name,
		 .advise = advise },
};
REGISTER_RUNTIME(v8_runtime);
