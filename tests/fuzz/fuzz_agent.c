/* What the agent parses. Each input is read as its config file, a secret, and a URL's query. */
#include "agent/common/secret.h"
#include "agent/http/query.h"
#include "agent/settings.h"
#include "fuzz.h"

static bool read_config(const char *path)
{
	_cleanup_(agent_settings_deinit) struct agent_settings settings = {};
	char *argv[] = { "agent", "--config", (char *)path, NULL };
	_cleanup_(command_line_deinit) struct command_line line = { .name = "agent",
								    .argc = ARRAY_SIZE(argv) - 1,
								    .argv = argv };

	return fuzz_succeeded(agent_settings_parse(&settings, &line));
}

static void read_secret(const char *path, const char *guess)
{
	_cleanup_free_ char *secret = NULL;

	if (!fuzz_succeeded(secret_read(path, &secret)))
		return;
	/* It goes into a header. */
	FUZZ_CHECK(*secret && !strpbrk(secret, "\r\n"));
	FUZZ_CHECK(secret_matches(secret, guess) == !strcmp(secret, guess));
}

static bool read_query(const char *text)
{
	_cleanup_(profile_request_destroyp) struct profile_request *request =
		xcalloc(1, sizeof(*request));
	uint64_t duration_ns;

	return fuzz_succeeded(query_parse(text, request, &duration_ns));
}

static bool run(const uint8_t *data, size_t size)
{
	_cleanup_free_ char *text = xstrndup((const char *)data, size);
	const char *path = fuzz_file(data, size);

	read_secret(path, text);
	return read_config(path) + read_query(text);
}

static void add_seeds(fuzz_inputs *seeds)
{
	fuzz_add_text(seeds, "# a comment\npid = 1,2\ninterval = 1.5s\nlisten = 'none' # why\n");
	fuzz_add_text(seeds, "all = true\nparca = \"http://127.0.0.1:1\"\nparca-tenant=a#b\n");
	fuzz_add_text(seeds,
		      "comm = shop\r\nkeep = 2h\r\nmax-services = 10\r\nmax-disk = 100M\r\n");
	fuzz_add_text(seeds, "seconds=10&idle=hide&types=parca&comm=a%20b&comm=c");
}

static const struct fuzz_target agent = { "agent", run, add_seeds };
REGISTER(fuzz_targets, agent);
