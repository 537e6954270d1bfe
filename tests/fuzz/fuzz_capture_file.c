/* The bytes of a capture file, its schema among them. */
#include <sqlite3.h>

#include "base/units.h"
#include "captures.h"
#include "fuzz.h"

enum {
	SMALL_BUDGET = 1 /* any capture is sampled */
};

static bool run(const uint8_t *data, size_t size)
{
	_cleanup_(capture_destroyp) struct capture *capture = NULL;
	/* SQLite ignores the header's last field, which leaves it free to pick the format. */
	struct cursor header = cursor_over(data, size);

	cursor_seek(&header, 96);

	uint32_t choices = cursor_u32(&header);
	const struct capture_budget budget = { .bytes = choices & 1 ? SMALL_BUDGET : 0,
					       .since_ns = choices & 2 ? 100 * NS_PER_MS : 0 };

	return fuzz_succeeded(capture_load_within(fuzz_file(data, size), &budget, &capture)) &&
	       render_capture(capture, choices >> 2);
}

/* Small pages leave few bytes that mean nothing. */
static void add_seeds(fuzz_inputs *seeds)
{
	_cleanup_free_ char *path = xasprintf("%s.wallprof", fuzz_file("", 0));
	sqlite3 *db;

	capture_destroy(sample_capture(path));
	sqlite3_open(path, &db);
	FUZZ_CHECK(!sqlite3_exec(db, "PRAGMA page_size = 512; VACUUM", NULL, NULL, NULL));
	sqlite3_close(db);
	for (uint32_t choices = 0; choices < 4; choices++) {
		fuzz_add_files(seeds, "%s", path);
		memcpy(seeds->items[choices].items + 96, &choices, sizeof(choices));
	}
	unlink(path);
}

static const struct fuzz_target capture_file = { "capture_file", run, add_seeds };
REGISTER(fuzz_targets, capture_file);
