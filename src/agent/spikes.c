#include "agent/spikes.h"

#include <ctype.h>
#include <dirent.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/units.h"
#include "capture/folder.h"
#include "capture/merge.h"

#define PREFIX "spike-"
#define ENDING ".wallprof"
#define USUAL_ENDING ".usual" ENDING

enum {
	STAMP_LENGTH = sizeof("20260314T031000.000Z") - 1,
	MAX_SPIKES = 200,
	MAX_SLOW_INTERVALS = 5,
};

DEFINE_CLEANUP(DIR *, closedir)

static void keep_plain(char *text, bool with_dashes)
{
	for (char *at = text; *at; at++)
		if (!isascii(*at) || !(isalnum(*at) || (with_dashes && *at == '-')))
			*at = '_';
}

struct spike_names spike_names_of(const struct spike *spike)
{
	struct spike_names names;
	char replica[sizeof(spike->replica)], source[sizeof(spike->comm) + sizeof(spike->port)];
	char stem[sizeof(names.usual) - sizeof(USUAL_ENDING)];

	memcpy(replica, spike->replica, sizeof(replica));
	keep_plain(replica, false);
	snprintf(source, sizeof(source), "%s-%s", spike->comm, spike->port);
	keep_plain(source, true);
	snprintf(stem, sizeof(stem), PREFIX "%.*s%s%s-%s", STAMP_LENGTH,
		 folder_entry_at(spike->start_unix_ns).name, *replica ? "@" : "", replica, source);
	snprintf(names.slow, sizeof(names.slow), "%s" ENDING, stem);
	snprintf(names.usual, sizeof(names.usual), "%s" USUAL_ENDING, stem);
	return names;
}

static struct error *load(const char *folder, uint64_t start_unix_ns, struct capture **out)
{
	_cleanup_free_ char *path = xasprintf("%s/%s", folder, folder_entry_at(start_unix_ns).name);
	struct error *error = capture_load(path, out);

	return error ? error_hint(error, "raise --keep or --max-disk") : NULL;
}

struct error *spike_load_usual(const char *folder, const struct spike *spike, struct capture **out)
{
	return load(folder, spike->usual_unix_ns, out);
}

struct error *spike_load_slow(const char *folder, const struct spike *spike, struct capture **out)
{
	_cleanup_vec_ folder_entries entries = {};
	_cleanup_(merger_destroyp) struct merger *merger = merger_create();
	uint64_t starts_ns[MAX_SLOW_INTERVALS] = { spike->last_unix_ns };
	size_t count = 1;

	TRY(folder_list(folder, &entries));
	for (size_t i = entries.count; i-- && count < MAX_SLOW_INTERVALS;) {
		uint64_t start_ns = entries.items[i].start_unix_ns;

		if (starts_ns[count - 1] > spike->from_unix_ns &&
		    start_ns + NS_PER_MS <= starts_ns[count - 1] && start_ns > spike->usual_unix_ns)
			starts_ns[count++] = start_ns;
	}
	while (count--) {
		_cleanup_(capture_destroyp) struct capture *part = NULL;

		TRY(load(folder, starts_ns[count], &part));
		TRY(merger_add(merger, part, part->info.start_unix_ns));
	}
	*out = merger_finish(merger);
	return NULL;
}

/* Both files of a spike. */
struct pair {
	char stem[NAME_MAX + 1];
	uint64_t start_unix_ns, bytes;
};

typedef VEC(struct pair) pair_vec;

/* The program and the port, whichever replica it was. */
static const char *source_of(const struct pair *pair)
{
	return strchrnul(pair->stem + strlen(PREFIX) + STAMP_LENGTH, '-');
}

static bool parse_name(const char *name, struct pair *pair)
{
	struct folder_entry entry;
	char plain[sizeof(entry.name)];

	if (strncmp(name, PREFIX, strlen(PREFIX)) != 0)
		return false;
	snprintf(plain, sizeof(plain), "%.*s" ENDING, STAMP_LENGTH, name + strlen(PREFIX));
	if (!folder_parse_name(plain, &entry))
		return false;

	const char *ending = strchrnul(name + strlen(PREFIX) + STAMP_LENGTH, '.');

	*pair = (struct pair){ .start_unix_ns = entry.start_unix_ns };
	memcpy(pair->stem, name, ending - name);
	return strcmp(ending, ENDING) == 0 || strcmp(ending, USUAL_ENDING) == 0;
}

static int oldest_first(const void *left, const void *right)
{
	return strcmp(((const struct pair *)left)->stem, ((const struct pair *)right)->stem);
}

static void list_pairs(DIR *directory, pair_vec *pairs)
{
	struct stat status;
	struct pair pair;
	size_t count = 0;

	for (const struct dirent *file; (file = readdir(directory));) {
		if (!parse_name(file->d_name, &pair) ||
		    fstatat(dirfd(directory), file->d_name, &status, 0))
			continue;
		pair.bytes = MAX(status.st_size, status.st_blocks * S_BLKSIZE);
		vec_push(pairs, pair);
	}
	vec_sort(pairs, oldest_first);
	vec_for_each(file, pairs) {
		if (count && !oldest_first(file, &pairs->items[count - 1]))
			pairs->items[count - 1].bytes += file->bytes;
		else
			pairs->items[count++] = *file;
	}
	pairs->count = count;
}

/* The oldest of the port that has most, so that a restless one does not push the others' out. */
static size_t least_worth(const pair_vec *pairs)
{
	size_t chosen = 0, most = 0;

	for (size_t i = 0; i < pairs->count; i++) {
		size_t count = 0;

		for (size_t j = i; j < pairs->count; j++)
			count += !strcmp(source_of(&pairs->items[i]), source_of(&pairs->items[j]));
		if (count > most) {
			most = count;
			chosen = i;
		}
	}
	return chosen;
}

static void delete_pair(DIR *directory, pair_vec *pairs, size_t place)
{
	struct pair *pair = &pairs->items[place];
	_cleanup_free_ char *slow = xasprintf("%s" ENDING, pair->stem);
	_cleanup_free_ char *usual = xasprintf("%s" USUAL_ENDING, pair->stem);

	unlinkat(dirfd(directory), slow, 0);
	unlinkat(dirfd(directory), usual, 0);
	memmove(pair, pair + 1, (--pairs->count - place) * sizeof(*pair));
}

static uint64_t bytes_of(const pair_vec *pairs)
{
	uint64_t bytes = 0;

	vec_for_each(pair, pairs)
		bytes += pair->bytes;
	return bytes;
}

struct spike_usage spikes_prune(const struct agent_options *options, uint64_t now_unix_ns)
{
	_cleanup_(closedirp) DIR *directory = opendir(options->folder);
	_cleanup_vec_ pair_vec pairs = {};
	uint64_t max_bytes = options->max_disk_bytes / 2;

	if (!directory)
		return (struct spike_usage){};
	list_pairs(directory, &pairs);
	for (size_t i = pairs.count; i--;)
		if (pairs.items[i].bytes > max_bytes ||
		    pairs.items[i].start_unix_ns + options->keep_spikes_ns < now_unix_ns)
			delete_pair(directory, &pairs, i);
	while (pairs.count > MAX_SPIKES || bytes_of(&pairs) > max_bytes)
		delete_pair(directory, &pairs, least_worth(&pairs));
	return (struct spike_usage){ pairs.count, bytes_of(&pairs) };
}
