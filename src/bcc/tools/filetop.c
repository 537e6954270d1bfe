/* filetop: the files that are read and written most. */
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include "bcc/table.h"
#include "bpf/bcc/file_io.h"
#include "bpf/bcc/file_io.skel.h"
#include "host/host.h"

enum {
	KERNEL_MINOR_BITS = 20
};

/* A row's rank is the sum of its counters, each taken once or not at all. */
static const struct sort_order {
	const char *name;
	struct file_counters weights;
} sort_orders[] = {
	{ "all", { .reads = 1, .writes = 1, .read_bytes = 1, .written_bytes = 1 } },
	{ "reads", { .reads = 1 } },
	{ "writes", { .writes = 1 } },
	{ "rbytes", { .read_bytes = 1 } },
	{ "wbytes", { .written_bytes = 1 } },
};

static const struct {
	int number;
	struct io_call call;
} io_calls[] = {
	{ SYS_read, { 1, 0 } },    { SYS_pread64, { 1, 0 } },         { SYS_readv, { 1, 0 } },
	{ SYS_preadv, { 1, 0 } },  { SYS_preadv2, { 1, 0 } },         { SYS_recvfrom, { 1, 0 } },
	{ SYS_recvmsg, { 1, 0 } }, { SYS_write, { 0, 1 } },           { SYS_pwrite64, { 0, 1 } },
	{ SYS_writev, { 0, 1 } },  { SYS_pwritev, { 0, 1 } },         { SYS_pwritev2, { 0, 1 } },
	{ SYS_sendto, { 0, 1 } },  { SYS_sendmsg, { 0, 1 } },         { SYS_sendfile, { 2, 1 } },
	{ SYS_splice, { 1, 3 } },  { SYS_copy_file_range, { 1, 3 } },
};

struct filetop {
	struct tool tool;
	unsigned int order; /* in sort_orders */
	const char *directory;
	uint64_t max_rows;
	bool all_files, keep_screen, only_reads, only_writes;
};

static const char *order_choice(unsigned int index)
{
	return index < ARRAY_SIZE(sort_orders) ? sort_orders[index].name : NULL;
}

static uint64_t rank(const struct tally_sum *tally, const struct file_counters *weights)
{
	const struct file_counters *io = tally->counters;

	return io->reads * weights->reads + io->writes * weights->writes +
	       io->read_bytes * weights->read_bytes + io->written_bytes * weights->written_bytes;
}

static int compare_ranks(const void *a, const void *b, void *weights)
{
	return COMPARE(rank(b, weights), rank(a, weights));
}

static void print_heading(const struct filetop *self)
{
	_cleanup_free_ char *load = host_load_text();
	bool clear = !self->keep_screen && isatty(STDOUT_FILENO);

	printf("%s%s loadavg: %s\n\n", clear ? "\033[H\033[2J" : "\n",
	       clock_text(clock_ns(CLOCK_REALTIME)).text, load ?: "unknown");
}

static void report(struct tool *tool, struct tallies *tallies)
{
	static const struct column columns[] = {
		{ "TID", -7, .key = "tid" },
		{ "COMM", -16, .key = "comm" },
		{ "READS", -6, .key = "reads" },
		{ "WRITES", -6, .key = "writes" },
		{ .title = "R_Kb", .width = -7 },
		{ .title = "W_Kb", .width = -7 },
		{ .key = "read_bytes" },
		{ .key = "written_bytes" },
		{ "T", 1, .key = "type" },
		{ "FILE", .key = "file" },
		{ .key = "inode" },
		{},
	};
	struct filetop *self = (struct filetop *)tool;

	if (!tool->json)
		print_heading(self);
	if (tallies->all.count)
		qsort_r(tallies->all.items, tallies->all.count, sizeof(struct tally_sum),
			compare_ranks, (void *)&sort_orders[self->order].weights);

	struct table table = table_begin(tool, columns);

	for (size_t i = 0; i < tallies->all.count && i < self->max_rows; i++) {
		const struct tally_sum *tally = &tallies->all.items[i];
		const struct file_counters *io = tally->counters;
		const char *type = S_ISREG(io->mode) ? "R" : S_ISSOCK(io->mode) ? "S" : "O";
		bool cut = strlen(tally->label.name) == TALLY_NAME_SIZE - 1;
		_cleanup_free_ char *name =
			xasprintf("%s%s", *tally->label.name ? tally->label.name : "[unnamed]",
				  cut ? "..." : "");

		TABLE_ROW(&table, NUMBER_CELL(tally->key.id), TEXT_CELL(tally->label.comm),
			  NUMBER_CELL(io->reads), NUMBER_CELL(io->writes),
			  NUMBER_CELL(io->read_bytes / KIB), NUMBER_CELL(io->written_bytes / KIB),
			  NUMBER_CELL(io->read_bytes), NUMBER_CELL(io->written_bytes),
			  TEXT_CELL(type), TEXT_CELL(name), NUMBER_CELL(tally->key.detail[0]));
	}
	table_end(&table);
}

/* On btrfs and overlays stat() makes up a device; the mount table has the one the kernel uses. */
static struct error *find_directory(const char *path, struct file_io_settings *settings)
{
	struct statx status;

	if (statx(AT_FDCWD, path, 0, STATX_TYPE | STATX_INO | STATX_MNT_ID, &status))
		return error_from_errno("-d: cannot find %s", path);
	if (!S_ISDIR(status.stx_mode))
		return error_usage("-d: %s is not a directory", path);

	dev_t device = host_mount_device(status.stx_mnt_id)
			       ?: makedev(status.stx_dev_major, status.stx_dev_minor);

	settings->directory_inode = status.stx_ino;
	settings->directory_device = major(device) << KERNEL_MINOR_BITS | minor(device);
	return NULL;
}

static struct error *run(struct tool *tool)
{
	const struct filetop *self = (const struct filetop *)tool;
	struct file_io_settings settings = { .all_files = self->all_files };
	struct file_io_bpf *bpf;

	if (self->directory)
		TRY(find_directory(self->directory, &settings));
	for (size_t i = 0; i < ARRAY_SIZE(io_calls); i++)
		settings.calls[io_calls[i].number] = (struct io_call){
			.read_from = self->only_writes ? 0 : io_calls[i].call.read_from,
			.written_to = self->only_reads ? 0 : io_calls[i].call.written_to,
		};
	COLLECTOR_OPEN(&tool->collector, file_io_bpf, bpf, &tool->target);
	bpf->rodata->settings = settings;
	TRY(collector_start(&tool->collector));
	tool_announce(tool, "Tracing... Output every %g secs. Hit Ctrl-C to end",
		      (double)tool->interval_ns / NS_PER_S);
	return tool_trace(tool);
}

static struct error *filetop_main(struct command_line *line)
{
	struct filetop self = {
		.tool.run = run,
		.tool.report = report,
		.tool.interval_ns = NS_PER_S,
		.max_rows = 20,
	};
	const struct command_option options[] = {
		{ ARGUMENT_INTERVAL(&self.tool) },
		{ ARGUMENT_COUNT(&self.tool) },
		{ OPTION('a', "all-files", NULL, "also sockets, pipes and devices"),
		  .flag = &self.all_files },
		{ OPTION('C', "noclear", NULL, "do not clear the screen"),
		  .flag = &self.keep_screen },
		{ OPTION('r', "maxrows", "N", "show N rows at most (default 20)"),
		  .number = &self.max_rows, .min = 1 },
		{ OPTION('s', "sort", "COLUMN", "rank by this"), .by_default = "all",
		  .choices = order_choice, .choice = &self.order },
		{ OPTION_PID('p') },
		{ OPTION(0, "read-only", NULL, "count only reads"), .flag = &self.only_reads,
		  .clash = 1 },
		{ OPTION(0, "write-only", NULL, "count only writes"), .flag = &self.only_writes,
		  .clash = 1 },
		{ OPTION('d', "directory", "DIR", "count only the files under this directory"),
		  .text = &self.directory },
		{},
	};

	return tool_main(&self.tool, options, line);
}
REGISTER_TOOL(filetop, "the files that are read and written most",
	      .about = "Ranks files by the reads and writes of each thread, cached or not.\n",
	      .examples =
		      "  wallprof filetop                every second\n"
		      "  wallprof filetop -C 5 10        ten reports of 5 s, one after another\n"
		      "  wallprof filetop -p 185 30      process 185, every 30 s\n"
		      "  wallprof filetop -d /var/lib/x  only the files under a directory\n");
