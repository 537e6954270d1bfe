#include "probe/db/sql.h"

#include <ctype.h>
#include <unistr.h>

static bool is_word_byte(char byte)
{
	return isalnum((unsigned char)byte) || byte == '_' || byte == '$' || (byte & 0x80);
}

static const char *past_word(const char *at)
{
	while (is_word_byte(*at))
		at++;
	return at;
}

/*
 * Where a token ends can depend on settings of the connection that a probe cannot see. The
 * functions below then return IN_DOUBT, and the rest of the text is left out.
 */
static const char IN_DOUBT[] = "";

enum backslash {
	BACKSLASH_PLAIN,
	BACKSLASH_ESCAPES,
	/*
	 * By standard_conforming_strings, NO_BACKSLASH_ESCAPES or ANSI_QUOTES. In GBK, Big5 and
	 * Shift JIS it may also be half a character, so even counting backslashes proves nothing.
	 */
	BACKSLASH_UNKNOWN,
};

/* `at` is the opening quote. A doubled one stands for itself. NULL if it is never closed. */
static const char *past_quoted(const char *at, enum backslash backslash)
{
	for (char quote = *at++; *at; at++) {
		if (backslash == BACKSLASH_UNKNOWN && *at == '\\' && at[1] == quote)
			return IN_DOUBT;
		if ((backslash == BACKSLASH_ESCAPES && *at == '\\' && at[1]) ||
		    (*at == quote && at[1] == quote))
			at++;
		else if (*at == quote)
			return at + 1;
	}
	return NULL;
}

static const char *past_string(const char *at, enum backslash backslash)
{
	return past_quoted(at, backslash) ?: at + strlen(at);
}

static const char *past_number(const char *at)
{
	while ((is_word_byte(*at) && *at != '$') || *at == '.' ||
	       ((*at == '+' || *at == '-') && (at[-1] == 'e' || at[-1] == 'E')))
		at++;
	return at;
}

/* $tag$...$tag$. MySQL has them from 8.1 on; before that, and in MariaDB, $tag$ is a name. */
static const char *past_dollar_quoted(const char *at, enum sql_dialect dialect)
{
	size_t length = 1;

	while (is_word_byte(at[length]) && at[length] != '$')
		length++;
	if (at[length++] != '$')
		return NULL;
	if (dialect == SQL_MYSQL || isdigit((unsigned char)at[1]))
		return IN_DOUBT;

	const char *end = memmem(at + length, strlen(at + length), at, length);

	return end ? end + length : at + strlen(at);
}

/* These two return NULL if no such thing begins at `at`. */
static const char *past_literal(const char *at, enum sql_dialect dialect)
{
	bool mysql = dialect == SQL_MYSQL;

	if (*at == '\'' || (mysql && *at == '"'))
		return past_string(at, BACKSLASH_UNKNOWN);
	if (at[1] == '\'' && strchr("eEbBxXnN", *at))
		return past_string(at + 1, !mysql && tolower(*at) == 'e' ? BACKSLASH_ESCAPES
									 : BACKSLASH_UNKNOWN);
	if (isdigit((unsigned char)at[*at == '.']))
		return past_number(at);
	return *at == '$' ? past_dollar_quoted(at, dialect) : NULL;
}

/* MySQL runs a comment that begins with ! or M!, and parses one with +: a string may hide its end.
 */
static bool may_hide_its_end(const char *inside, const char *end)
{
	bool parsed = *inside == '!' || *inside == '+' || (inside[0] == 'M' && inside[1] == '!');

	return parsed &&
	       (inside + strcspn(inside, "'\"`#") < end || memmem(inside, end - inside, "/*", 2) ||
		memmem(inside, end - inside, "--", 2));
}

static const char *past_blank(const char *at, enum sql_dialect dialect)
{
	bool mysql = dialect == SQL_MYSQL;
	const char *end = at + 2;

	if (isspace((unsigned char)*at))
		return at + 1;
	if ((at[0] == '-' && at[1] == '-' &&
	     (!mysql || at[2] == ' ' || iscntrl((unsigned char)at[2]))) ||
	    (mysql && *at == '#'))
		return at + strcspn(at, mysql ? "\n" : "\r\n");
	if (at[0] != '/' || at[1] != '*')
		return NULL;
	for (size_t depth = 1; *end && depth; end++) {
		int change = end[0] == '*' && end[1] == '/'
				     ? -1
				     : !mysql && end[0] == '/' && end[1] == '*';

		depth += change;
		end += change != 0;
	}
	return mysql && may_hide_its_end(at + 2, end) ? IN_DOUBT : end;
}

/* A name, a keyword or a sign. */
static const char *past_other(const char *at, enum sql_dialect dialect)
{
	bool mysql = dialect == SQL_MYSQL;
	const char *end = at + 1;

	if (*at == (mysql ? '`' : '"'))
		end = past_quoted(at, BACKSLASH_PLAIN);
	else if (is_word_byte(*at))
		end = past_word(at);
	/*
	 * MariaDB's MSSQL mode quotes names with brackets. MySQL's text is in the client's
	 * character set, where a backquote may be half a character.
	 */
	if (!end || (mysql && (*at == '[' || u8_check((const uint8_t *)at, end - at))))
		return IN_DOUBT;
	return end;
}

struct output {
	char *text;
	size_t length;
};

static void put(struct output *out, const char *bytes, size_t size)
{
	memcpy(out->text + out->length, bytes, size);
	out->length += size;
}

/* Takes `ending` off the output if it is there. A space in it matches one or none. */
static bool take_back(struct output *out, const char *ending)
{
	size_t length = out->length;

	for (size_t i = strlen(ending); i--;) {
		if (length && out->text[length - 1] == ending[i])
			length--;
		else if (ending[i] != ' ')
			return false;
	}
	out->length = length;
	return true;
}

static void put_literal(struct output *out)
{
	size_t before = out->length;

	/* A minus after an operator is a sign. */
	if (take_back(out, "-")) {
		size_t at = out->length - (out->length && out->text[out->length - 1] == ' ');

		if (at && !strchr("(,=<>+-*/", out->text[at - 1]))
			out->length = before;
	}
	if (take_back(out, "?, ... , ") || take_back(out, "? , "))
		put(out, "?, ...", 6);
	else
		put(out, "?", 1);
}

/* The rows of an INSERT are a list too. */
static void put_bracket(struct output *out)
{
	put(out, ")", 1);
	if (take_back(out, "(?, ...) , (?, ...)"))
		put(out, "(?, ...)", 8);
	else if (take_back(out, "(?) , (?)"))
		put(out, "(?)", 3);
}

char *sql_without_literals(const char *text, enum sql_dialect dialect, bool *cut)
{
	/* "1,1" grows the most: to "?, ...". */
	struct output out = { .text = xmalloc(2 * strlen(text) + 1) };
	const char *end = text;

	for (const char *at = text; *at; at = end) {
		if ((end = past_blank(at, dialect))) {
			if (out.length && out.text[out.length - 1] != ' ')
				put(&out, " ", 1);
		} else if ((end = past_literal(at, dialect))) {
			put_literal(&out);
		} else if (*at == ')') {
			end = at + 1;
			put_bracket(&out);
		} else if ((end = past_other(at, dialect)) != IN_DOUBT) {
			put(&out, at, end - at);
		}
	}
	*cut = end == IN_DOUBT;
	while (out.length && strchr(" ;", out.text[out.length - 1]))
		out.length--;
	out.text[out.length] = '\0';
	return out.text;
}

char *call_describe(const struct call *call, bool with_literals)
{
	enum sql_dialect dialect =
		call->start.site.role == SITE_PG_ACTIVITY ? SQL_POSTGRES : SQL_MYSQL;

	if (call->name || !call->query)
		return xstrdup(call->name ?: "[no text]");

	bool in_doubt = false;
	_cleanup_free_ char *bare =
		with_literals ? NULL : sql_without_literals(call->query, dialect, &in_doubt);

	if (bare && !call->only_prepares && !call->query_cut && !in_doubt)
		return take_ptr(&bare);
	return xasprintf("%s%s%s", call->only_prepares ? "[prepare] " : "", bare ?: call->query,
			 call->query_cut || in_doubt ? " [cut]" : "");
}
