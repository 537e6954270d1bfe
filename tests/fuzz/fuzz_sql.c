/* Removing literals from queries: any text is safe to give it, and no literal comes through. */
#include "fuzz.h"
#include "probe/db/sql.h"

#define SECRET "s3cr3t"

/* The input is the contents of a string, with a secret after it. The query may be cut short. */
static void check_quoted(const char *contents, enum sql_dialect dialect, bool backslashes)
{
	_cleanup_vec_ fuzz_bytes query = {};

	fuzz_append(&query, "SELECT '", 8);
	for (const char *at = contents; *at; at++) {
		if (*at == '\'' || (*at == '\\' && backslashes))
			vec_push(&query, backslashes ? '\\' : '\'');
		vec_push(&query, *at);
	}
	fuzz_append(&query, SECRET "'", sizeof(SECRET "'"));
	query.items[query.count - 1 - strlen(contents) % 4] = '\0';

	_cleanup_free_ char *bare =
		sql_without_literals((const char *)query.items, dialect, &(bool){ false });

	FUZZ_CHECK(strcmp(bare, "SELECT ?") == 0);
}

static bool run(const uint8_t *data, size_t size)
{
	_cleanup_free_ char *text = xstrndup((const char *)data, size);
	bool replaced = false;

	for (enum sql_dialect dialect = SQL_POSTGRES; dialect <= SQL_MYSQL; dialect++) {
		_cleanup_free_ char *bare = sql_without_literals(text, dialect, &(bool){ false });

		replaced |= !!strchr(bare, '?');
		check_quoted(text, dialect, false);
		check_quoted(text, dialect, true);
	}
	return replaced;
}

static void add_seeds(fuzz_inputs *seeds)
{
	fuzz_add_text(seeds,
		      "INSERT INTO \"t\" VALUES (1,-2.5e+3, E'a\\'b'), ($x$a$x$, x'ff', $1);");
	fuzz_add_text(seeds,
		      "SELECT `a` /* b /* c */ */ FROM t -- d\n WHERE e IN ('f''g', .5) # h");
}

static const struct fuzz_target sql = { "sql", run, add_seeds };
REGISTER(fuzz_targets, sql);
