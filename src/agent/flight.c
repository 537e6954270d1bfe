#include "agent/flight.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "agent/common/worker.h"
#include "agent/spikes.h"
#include "base/file/outfile.h"
#include "base/units.h"
#include "capture/folder.h"
#include "render/message.h"

enum {
	MAX_QUEUED_INTERVALS = 6,
	MAX_RETRIES = 4,
};

struct flight {
	const struct agent_options *options;
	struct self_metrics *self_metrics;
	struct worker *worker;
	int fd; /* of the folder; holds its lock */
	bool failing, failing_spikes, said_disk_full;
};

/* An interval to save, or else a spike. */
struct task {
	struct chunk *interval;
	struct spike spike;
};

/*
 * How much of the time from one capture's start to the next's was recorded. This agent has recorded
 * without a break, even if a full disk kept none of it. Before its start, a long gap is an outage.
 */
static uint64_t recorded_between_ns(const struct flight *flight, uint64_t from_ns, uint64_t to_ns)
{
	if (from_ns >= to_ns)
		return 0;

	uint64_t interval_ns = flight->options->interval_ns;
	uint64_t ours_from_ns = MIN(MAX(flight->self_metrics->start_unix_ns, from_ns), to_ns);
	uint64_t earlier_ns = ours_from_ns - from_ns;

	return to_ns - ours_from_ns + (earlier_ns > 2 * interval_ns ? interval_ns : earlier_ns);
}

static struct error *prune(struct flight *flight, uint64_t now_ns)
{
	_cleanup_vec_ folder_entries entries = {};
	struct spike_usage spikes = spikes_prune(flight->options, now_ns);
	uint64_t bytes = spikes.bytes, excess_bytes = 0, reach_ns = 0, recorded_ns = 0,
		 next_ns = now_ns;
	bool too_large = false;

	TRY(folder_list(flight->options->folder, &entries));
	for (size_t i = entries.count, full = false; i--;) {
		const struct folder_entry *entry = &entries.items[i];

		/* Making room for it would not help: it stays while it is the newest, and then goes
		 * alone. */
		if (entry->bytes > flight->options->max_disk_bytes) {
			if (i + 1 == entries.count)
				excess_bytes = entry->bytes;
			else
				unlinkat(flight->fd, entry->name, 0);
			too_large = true;
			continue;
		}
		/* The newest stays even where the spikes leave it no room. */
		full |= i + 1 < entries.count &&
			bytes + entry->bytes > flight->options->max_disk_bytes;
		recorded_ns += recorded_between_ns(flight, entry->start_unix_ns, next_ns);
		next_ns = MIN(next_ns, entry->start_unix_ns);
		if (full || recorded_ns > flight->options->interval_ns + flight->options->keep_ns) {
			unlinkat(flight->fd, entry->name, 0);
			continue;
		}
		bytes += entry->bytes;
		reach_ns = now_ns > entry->start_unix_ns ? now_ns - entry->start_unix_ns : 0;
	}
	flight->self_metrics->flight_bytes = bytes + excess_bytes;
	flight->self_metrics->flight_ns = reach_ns;
	flight->self_metrics->flight_spikes = spikes.count;
	if (too_large)
		return error_hint(error_new("one interval's capture is larger than --max-disk"),
				  "raise that, or lower --interval or --max-rate");
	return NULL;
}

static bool is_disk_full(const struct error *error)
{
	return error && (error->code == ENOSPC || error->code == EDQUOT);
}

/* Root may use the blocks that the file system reserves. */
static uint64_t free_bytes(const struct flight *flight)
{
	struct statvfs disk;

	if (fstatvfs(flight->fd, &disk))
		return 0;
	return (geteuid() ? disk.f_bavail : disk.f_bfree) * disk.f_frsize;
}

/* Deletes the oldest captures, one at least. None goes if all of them would not be enough. */
static bool make_room(struct flight *flight, uint64_t needed_bytes)
{
	_cleanup_vec_ folder_entries entries = {};
	_cleanup_error_ struct error *error = folder_list(flight->options->folder, &entries);
	uint64_t room_bytes = free_bytes(flight);
	size_t count = 0;

	while (count < entries.count && (!count || room_bytes < needed_bytes))
		room_bytes += entries.items[count++].bytes;
	if (!count || room_bytes < needed_bytes)
		return false;
	for (size_t i = 0; i < count; i++) {
		if (unlinkat(flight->fd, entries.items[i].name, 0))
			return false;
		flight->self_metrics->flight_evictions++;
	}
	warn_once(&flight->said_disk_full,
		  error_hint(error_new("the disk of %s is full, so the oldest captures go early",
				       flight->options->folder),
			     "free some space or change --dir"));
	return true;
}

/* The attempts are few, as a program that fills the disk may take all that is freed. */
static struct error *save_over_oldest(struct flight *flight, const char *name,
				      const struct capture *capture)
{
	struct error *error = folder_save(flight->options->folder, name, capture);
	uint64_t needed_bytes = is_disk_full(error) ? folder_bytes_needed(capture) : 0;

	for (int i = 0; i < MAX_RETRIES && is_disk_full(error) && make_room(flight, needed_bytes);
	     i++) {
		error_destroy(error);
		error = folder_save(flight->options->folder, name, capture);
	}
	return error;
}

static void save_interval(struct flight *flight, const struct capture *capture)
{
	const struct capture_info *info = &capture->info;
	struct error *error =
		save_over_oldest(flight, folder_entry_at(info->start_unix_ns).name, capture);
	struct error *pruning = prune(flight, info->start_unix_ns + info->window_ns);

	if (error) {
		error = error_hint(error, "free some space or change --dir; all else goes on");
		error_destroy(take_ptr(&pruning));
	}
	flight->self_metrics->flight_failures += error || pruning;
	warn_once(&flight->failing, error ?: pruning);
}

static bool is_kept(const struct flight *flight, const struct spike_names *names)
{
	return !faccessat(flight->fd, names->slow, F_OK, 0);
}

static struct error *keep_spike(struct flight *flight, const struct spike *spike,
				const struct spike_names *names)
{
	_cleanup_(capture_destroyp) struct capture *slow = NULL;
	_cleanup_(capture_destroyp) struct capture *usual = NULL;

	TRY(spike_load_slow(flight->options->folder, spike, &slow));
	/* After a quiet night, or late in an incident, that is long gone. The slow one still tells.
	 */
	if (!spike_goes_on(spike))
		error_destroy(spike_load_usual(flight->options->folder, spike, &usual));
	if (usual)
		TRY(save_over_oldest(flight, names->usual, usual));
	TRY(save_over_oldest(flight, names->slow, slow));
	/* The next interval will meet the same error, and says so. */
	error_destroy(prune(flight, slow->info.start_unix_ns + slow->info.window_ns));
	if (!is_kept(flight, names))
		return error_hint(error_new("they are larger than half of --max-disk"),
				  "raise that, or lower --interval or --max-rate");
	return NULL;
}

static void announce(const struct flight *flight, const struct spike *spike,
		     const struct spike_names *names)
{
	const char *folder = flight->options->folder;
	_cleanup_free_ char *how =
		faccessat(flight->fd, names->usual, F_OK, 0)
			? xstrdup("no usual interval is left to compare; to see why: wallprof "
				  "report")
			: xasprintf("to see why: wallprof diff %s/%s", folder, names->usual);

	message_note("p99 of %s on %s rose to %s from a usual %s; %s %s/%s", spike->comm,
		     spike->port, format_duration(spike->p99_ns).text,
		     format_duration(spike->usual_p99_ns).text, how, folder, names->slow);
}

static void save_spike(struct flight *flight, const struct spike *spike)
{
	const struct spike_names names = spike_names_of(spike);

	if (spike_goes_on(spike) && !is_kept(flight, &names))
		return;

	struct error *error = keep_spike(flight, spike, &names);

	if (!is_kept(flight, &names))
		unlinkat(flight->fd, names.usual, 0);
	else if (!spike_goes_on(spike))
		announce(flight, spike, &names);
	flight->self_metrics->flight_failures += error != NULL;
	warn_once(&flight->failing_spikes,
		  error_wrap(error, "cannot keep the captures of a spike of %s", spike->comm));
}

static void save(void *context, void *item)
{
	_cleanup_free_ struct task *task = item;
	_cleanup_(chunk_releasep) struct chunk *interval = task->interval;

	if (interval)
		save_interval(context, interval->capture);
	else
		save_spike(context, &task->spike);
}

static void drop(void *context, void *item)
{
	struct flight *flight = context;
	_cleanup_free_ struct task *task = item;

	flight->self_metrics->flight_failures++;
	chunk_releasep(&task->interval);
}

static struct error *open_folder(struct flight *flight)
{
	const char *folder = flight->options->folder;
	bool made = mkdir(folder, 0700) == 0;
	uid_t uid;
	gid_t gid;

	if (made || errno == EEXIST)
		flight->fd =
			open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC | (made ? O_NOFOLLOW : 0));
	if (flight->fd < 0 || faccessat(flight->fd, ".", W_OK, AT_EACCESS))
		return error_hint(
			error_from_errno("cannot keep captures in %s", folder),
			"give --dir a folder that you can write, or keep none with --keep 0");
	/* Like the captures in it; and as for those, it is no matter if this is refused. */
	if (made && sudo_user(&uid, &gid) && fchown(flight->fd, uid, gid))
		errno = 0;
	if (flock(flight->fd, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK)
		return error_hint(error_new("another agent keeps its captures in %s", folder),
				  "give each agent its own --dir");
	return NULL;
}

struct error *flight_create(const struct agent_options *options, struct self_metrics *self_metrics,
			    struct flight **out)
{
	_cleanup_(flight_destroyp) struct flight *flight = xmalloc(sizeof(*flight));

	*flight = (struct flight){ .options = options, .self_metrics = self_metrics, .fd = -1 };
	TRY(open_folder(flight));
	TRY(worker_create(
		&(struct worker_job){ "flight", MAX_QUEUED_INTERVALS, save, drop, flight },
		&flight->worker));
	*out = take_ptr(&flight);
	return NULL;
}

bool flight_free_space(struct flight *flight, const struct error *error)
{
	return is_disk_full(error) && make_room(flight, 0);
}

void flight_add(struct flight *flight, struct chunk *interval)
{
	struct task *task = xcalloc(1, sizeof(*task));

	task->interval = chunk_share(interval);
	worker_add(flight->worker, task, 1);
}

/* It weighs nothing, and a full queue drops it with its interval. */
void flight_add_spike(struct flight *flight, const struct spike *spike)
{
	if (!flight->options->keep_spikes_ns)
		return;

	struct task *task = xcalloc(1, sizeof(*task));

	task->spike = *spike;
	worker_add(flight->worker, task, 0);
}

void flight_destroy(struct flight *flight)
{
	worker_destroyp(&flight->worker);
	closep(&flight->fd);
	free(flight);
}
