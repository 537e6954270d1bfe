#include "unwind/jit_name.h"

#include <stdbool.h>
#include <string.h>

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
static bool parse_v8(char *text, struct arena *arena, struct jit_name *name)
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

/* "void shop.Cart.add(int, java.lang.String)" */
static bool parse_java(char *text, struct jit_name *name)
{
	char *space = strchr(text, ' '), *open = strchr(text, '(');

	if (!space || !open || open < space || text[strlen(text) - 1] != ')' ||
	    memchr(space + 1, ' ', open - space - 1) || !memchr(space, '.', open - space))
		return false;
	*open = '\0';
	name->function = space + 1;
	return true;
}

/* "instance void [App] Shop.Cart::Add(int32)[OptimizedTier1]", where App is the assembly. */
static bool parse_dotnet(char *text, struct jit_name *name)
{
	char *member = strstr(text, "::");
	char *open = member ? strchr(member, '(') : NULL;
	char *function = NULL;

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

struct jit_name jit_name_parse(const char *raw, struct arena *arena)
{
	char *text = arena_strdup(arena, raw);
	struct jit_name name = { .function = text };

	if (!parse_v8(text, arena, &name) && !parse_dotnet(text, &name))
		parse_java(text, &name);
	return name;
}
