#include "symbols/demangle.h"

#include <ctype.h>
#include <libiberty/demangle.h>
#include <setjmp.h>
#include <stdbool.h>
#include <stdint.h>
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

/* Returns the length, or 0 for what is no printable character. */
static size_t put_utf8(unsigned long code, char *out)
{
	static const uint8_t first_bytes[] = { 0, 0x00, 0xc0, 0xe0, 0xf0 };
	size_t length = 1 + (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);

	if (code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0xd800 && code < 0xe000) ||
	    code > 0x10ffff)
		return 0;
	for (size_t i = length - 1; i; i--, code >>= 6)
		out[i] = (char)(0x80 | (code & 0x3f));
	out[0] = (char)(first_bytes[length] | code);
	return length;
}

/* Decodes one escape of a legacy Rust symbol, which is longer than what it stands for. */
static bool take_rust_escape(const char **from, char **to)
{
	static const char *const escapes[][2] = {
		{ "$SP$", "@" }, { "$BP$", "*" }, { "$RF$", "&" }, { "$LT$", "<" }, { "$GT$", ">" },
		{ "$LP$", "(" }, { "$RP$", ")" }, { "$C$", "," },  { "..", "::" },
	};
	const char *at = *from;

	for (size_t i = 0; i < ARRAY_SIZE(escapes); i++) {
		if (strncmp(at, escapes[i][0], strlen(escapes[i][0])) != 0)
			continue;
		*from += strlen(escapes[i][0]);
		*to = mempcpy(*to, escapes[i][1], strlen(escapes[i][1]));
		return true;
	}

	size_t digits = strncmp(at, "$u", 2) ? 0 : strspn(at + 2, "0123456789abcdef");
	size_t length =
		digits && at[2 + digits] == '$' ? put_utf8(strtoul(at + 2, NULL, 16), *to) : 0;

	*from += length ? digits + 3 : 0;
	*to += length;
	return length;
}

/* libiberty knows no escape beyond ASCII, and from the first such leaves a name as it is. */
static void finish_rust_escapes(char *text)
{
	char *to = strstr(text, "$u");

	if (!to)
		return;
	for (const char *from = to; *from;)
		if (!take_rust_escape(&from, &to))
			*to++ = *from++;
	*to = '\0';
}

static bool demangle_into(const char *symbol, struct output *output)
{
	if (setjmp(output->full))
		return true;
	/* Rust comes first, since its legacy symbols are also valid C++ ones. */
	if (rust_demangle_callback(symbol, DMGL_NO_OPTS, append, output)) {
		finish_rust_escapes(output->text);
		return output->length;
	}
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
