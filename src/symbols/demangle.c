#include "symbols/demangle.h"

#include <ctype.h>
#include <libiberty/demangle.h>
#include <setjmp.h>
#include <stdbool.h>
#include <string.h>

#undef ARRAY_SIZE /* libiberty has its own */
#include "base/alloc.h"

#define MAX_NAME_BYTES 1024

static void drop_clone_suffix(char *name)
{
	static const char *const suffixes[] = {
		".isra",     ".constprop", ".part",       ".cold",
		".lto_priv", ".llvm",      ".localalias", ".__uniq"
	};

	for (char *dot = strchr(name, '.'); dot; dot = strchr(dot + 1, '.')) {
		for (size_t i = 0; dot > name && i < ARRAY_SIZE(suffixes); i++) {
			size_t length = strlen(suffixes[i]);

			if (strncmp(dot, suffixes[i], length) != 0)
				continue;
			/* Not in a dotted name such as "main.part" or "mime.part.Read". */
			if ((dot[length] == '.' && isdigit((unsigned char)dot[length + 1])) ||
			    (!dot[length] &&
			     (!strcmp(dot, ".cold") || !strcmp(dot, ".localalias")))) {
				*dot = '\0';
				return;
			}
		}
	}
}

struct output {
	char text[MAX_NAME_BYTES + sizeof("...")];
	size_t length;
	jmp_buf full;
};

/* Back-references let a short symbol expand for ever, and a jump is the only way to stop that. */
static void append(const char *text, size_t length, void *context)
{
	struct output *output = context;
	size_t room = MAX_NAME_BYTES - output->length;

	memcpy(output->text + output->length, text, length < room ? length : room);
	if (length > room) {
		memcpy(output->text + MAX_NAME_BYTES, "...", sizeof("..."));
		longjmp(output->full, 1);
	}
	output->length += length;
	output->text[output->length] = '\0';
}

static bool demangle_into(const char *symbol, struct output *output)
{
	if (setjmp(output->full))
		return true;
	/* Rust comes first, since its legacy symbols are also valid C++ ones. */
	if (rust_demangle_callback(symbol, DMGL_NO_OPTS, append, output))
		return output->length;
	output->length = 0;
	return cplus_demangle_v3_callback(symbol, DMGL_NO_OPTS, append, output) && output->length;
}

char *demangle_symbol(const char *symbol)
{
	static const char internal[] = "__GI_";
	struct output output = {};

	if (!strncmp(symbol, internal, strlen(internal)) && symbol[strlen(internal)])
		symbol += strlen(internal);

	_cleanup_free_ char *name = xstrdup(symbol);

	drop_clone_suffix(name);
	if (name[0] == '_' && (name[1] == 'Z' || name[1] == 'R') && demangle_into(name, &output))
		return xstrdup(output.text);
	return take_ptr(&name);
}
