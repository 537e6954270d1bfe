/* .NET: read from its memory where that can be done, and else from a perf map. */
#include "runtime/dotnet/methods.h"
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
	if (!dotnet_reads_compiled_code(state) && !process->has_perf_map)
		notes_add(process->notes,
			  ".NET process %d does not describe the methods that it compiles, as .NET "
			  "10 "
			  "on x86-64 does, so its locks may be judged idle; start it with "
			  "DOTNET_PerfMapEnabled=3",
			  process->owner->pid);
}

static const struct runtime dotnet_runtime = {
	.jit = { .modules = "libcoreclr.so*",
		 .parse_name = parse_name,
		 .open = dotnet_open,
		 .close = dotnet_close,
		 .find = dotnet_find,
		 .amended_modules = "*.dll",
		 .amend_in_file = dotnet_amend_in_file,
		 .forget = dotnet_forget,
		 .advise = advise },
};
REGISTER_RUNTIME(dotnet_runtime);
