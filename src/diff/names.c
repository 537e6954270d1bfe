#include "diff/names.h"

#include <ctype.h>

#define DIGITS "0123456789"
#define HEX_DIGITS "0123456789abcdef"

enum {
	FIRST_EPHEMERAL_PORT = 32768,
	RUST_HASH_DIGITS = 16,
};

/* Looks at `at`, within `text`. Returns how many bytes to replace with *with, or 0. */
typedef size_t rule_fn(const char *text, const char *at, const char **with);

/* `rules` ends in NULL. */
static char *rewrite(const char *text, rule_fn *const *rules)
{
	VEC(char) result = {};

	for (const char *at = text; *at;) {
		const char *with = "";
		size_t length = 0;

		for (rule_fn *const *rule = rules; *rule && !length; rule++)
			length = (*rule)(text, at, &with);
		if (!length)
			vec_push(&result, *at++);
		for (at += length; length && *with; with++)
			vec_push(&result, *with);
	}
	vec_push(&result, '\0');
	return result.items;
}

static size_t prefix_length(const char *at, const char *prefix)
{
	return strncmp(at, prefix, strlen(prefix)) == 0 ? strlen(prefix) : 0;
}

/* The length of one ".isra.0", ".cold" or the like. */
static size_t clone_suffix_length(const char *at)
{
	static const char *const words[] = {
		"isra", "constprop", "part",   "cold",        "lto_priv",
		"llvm", "__uniq",    "__part", "specialized", "localalias",
	};

	for (size_t i = 0; *at == '.' && i < ARRAY_SIZE(words); i++) {
		size_t length = 1 + prefix_length(at + 1, words[i]);

		if (length == 1 || isalnum((uint8_t)at[length]) || at[length] == '_')
			continue;
		while (at[length] == '.' && isdigit((uint8_t)at[length + 1]))
			length += 1 + strspn(at + length + 1, DIGITS);
		return length;
	}
	return 0;
}

/* Clone suffixes that end the name, also as a demangler writes them: " [clone .isra.0]". */
static size_t drop_clone_suffixes(const char *text, const char *at, const char **with)
{
	size_t opening = prefix_length(at, " [clone ");
	size_t length = 0;

	(void)with;
	if (opening)
		return opening + strcspn(at + opening, "]") + !!strchr(at, ']');
	for (size_t step; at > text && (step = clone_suffix_length(at + length));)
		length += step;
	return at[length] ? 0 : length;
}

/* "::h0123456789abcdef" of Rust's legacy names, and "[1a2b3c4d5e6f7a8b]" after a crate's. */
static size_t drop_rust_hash(const char *text, const char *at, const char **with)
{
	size_t opening = at > text ? prefix_length(at, "::h") + prefix_length(at, "[") : 0;
	size_t digits = opening ? strspn(at + opening, HEX_DIGITS) : 0;

	(void)with;
	if (*at == '[')
		return digits >= RUST_HASH_DIGITS / 2 && at[1 + digits] == ']' ? digits + 2 : 0;
	return digits == RUST_HASH_DIGITS && !at[opening + digits] ? opening + digits : 0;
}

static size_t hide_address(const char *text, const char *at, const char **with)
{
	size_t digits = prefix_length(at, "0x") ? strspn(at + 2, HEX_DIGITS) : 0;

	*with = digits ? "0x?" : *with;
	return digits && (at == text || !isalnum((uint8_t)at[-1])) ? 2 + digits : 0;
}

/* JIT compilers mark a function's tier after a colon, and number what they generate. */
static size_t drop_jit_details(const char *text, const char *at, const char **with)
{
	*with = "";
	if (at > text && at[-1] == ':' && strchr("*~^+", *at))
		return 1;
	return (*at == ':' || *at == '$') && isdigit((uint8_t)at[1]) ? 1 + strspn(at + 1, DIGITS)
								     : 0;
}

static size_t hide_digits(const char *text, const char *at, const char **with)
{
	(void)text;
	*with = "N";
	return strspn(at, DIGITS);
}

/* Digits that end a word, as in "lock2", are part of a name. */
static size_t hide_number(const char *text, const char *at, const char **with)
{
	bool in_word = at > text && (isalnum((uint8_t)at[-1]) || at[-1] == '_');
	bool is_service_port =
		at > text && at[-1] == ':' && strtoul(at, NULL, 10) < FIRST_EPHEMERAL_PORT;

	return in_word || is_service_port ? 0 : hide_digits(text, at, with);
}

char *stable_frame_name(const struct same_builds *builds, const struct capture_frame *frame)
{
	static rule_fn *const same_build[] = { drop_clone_suffixes, drop_rust_hash, NULL };
	static rule_fn *const rebuilt[] = { drop_clone_suffixes, drop_rust_hash, hide_address,
					    NULL };
	static rule_fn *const jit[] = { drop_jit_details, hide_address, NULL };

	if (frame->kind == FRAME_JIT)
		return rewrite(frame->name, jit);

	bool is_same = intern_find(&builds->modules, frame->module, strlen(frame->module));

	return rewrite(frame->name, is_same ? same_build : rebuilt);
}

char *stable_thread_name(const char *comm)
{
	return rewrite(comm, (rule_fn *const[]){ hide_digits, NULL });
}

char *stable_resource(const char *resource)
{
	return rewrite(resource, (rule_fn *const[]){ hide_address, hide_number, NULL });
}

void same_builds_init(struct same_builds *builds, const struct capture *one,
		      const struct capture *other)
{
	_cleanup_(intern_deinit) struct intern build_ids = {};

	*builds = (struct same_builds){};
	vec_for_each(frame, &one->frames)
		if (*frame->build_id)
			intern_text(&build_ids, frame->build_id);
	vec_for_each(frame, &other->frames)
		if (intern_find(&build_ids, frame->build_id, strlen(frame->build_id)))
			intern_text(&builds->modules, frame->module);
}

void same_builds_deinit(struct same_builds *builds)
{
	intern_deinit(&builds->modules);
}
