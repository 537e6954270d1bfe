/* .NET: its names in a perf map, and the settings that write one. */
#include "runtime/runtime.h"

/* "instance void [App] Shop.Cart::Add(int32)[OptimizedTier1]", where App is the assembly. */
static bool parse_name(char *text, struct arena *arena, struct jit_name *name)
{
	char *member = strstr(text, "::");
	char *open = member ? strchr(member, '(') : NULL;
	char *function = NULL;

	(void)arena;
	/* The return type may have brackets too: "int32[] ", "class [System.Runtime]System.Uri ".
	 */
	for (char *at = text; open && (at = strstr(at, "] ")) && at < member; at++)
		function = at + 2;
	if (!function)
		return false;
	*open = '\0';
	name->function = function;
	return true;
}

static void advise(const void *state, const struct jit_process *process)
{
	(void)state;
	/* The map leaves out precompiled methods, and those are what tell a lock from a rest. */
	if (!process->has_perf_map || !runtime_has_setting(process->owner->tid, "ReadyToRun=0"))
		notes_add(
			process->notes,
			".NET process %d does not name all of its methods, so its locks and sleeps "
			"may be judged idle; start it with DOTNET_PerfMapEnabled=3 "
			"DOTNET_ReadyToRun=0",
			process->owner->pid);
}

static const struct runtime dotnet_runtime = {
	.jit = { .modules = "libcoreclr.so*", .parse_name = parse_name, .advise = advise },
};
REGISTER_RUNTIME(dotnet_runtime);
