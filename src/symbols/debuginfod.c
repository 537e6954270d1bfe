#include "symbols/debuginfod.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "base/units.h"

#define FILE_BUDGET_SECONDS "1"
#define TOTAL_BUDGET_NS (4 * NS_PER_S)

#ifdef WALLPROF_STATIC
#define CLIENT_MISSING "debuginfod-find cannot be run; install it"

/* Returns 0 or an errno value. What it prints, if it succeeds, is in `line`. */
static int run_finder(const char *verb, const char *build_id, char line[PATH_MAX])
{
	char *const argv[] = { "debuginfod-find", (char *)verb, (char *)build_id, NULL };
	_cleanup_close_ int output = memfd_create("debuginfod-find", MFD_CLOEXEC);
	posix_spawn_file_actions_t actions;
	int status = -1;
	pid_t pid;

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
	posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);

	int code = posix_spawnp(&pid, argv[0], &actions, NULL, argv, environ);

	posix_spawn_file_actions_destroy(&actions);
	if (code)
		return code;
	TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
	memset(line, 0, PATH_MAX);
	if (status || pread(output, line, PATH_MAX - 1, 0) < 0)
		return EIO;
	line[strcspn(line, "\n")] = '\0';
	return 0;
}

static int find_by_program(void *client, const unsigned char *build_id, int length, char **path)
{
	uint64_t start_ns = clock_ns(CLOCK_MONOTONIC);
	char found[PATH_MAX];

	(void)client, (void)length, (void)path;
	if (run_finder("debuginfo", (const char *)build_id, found))
		return clock_ns(CLOCK_MONOTONIC) - start_ns >= NS_PER_S ? -ETIME : -ENOENT;
	return open(found, O_RDONLY | O_CLOEXEC);
}

/* A static program cannot load a library, so it runs the library's command instead. */
static void find_client(struct debuginfod *servers)
{
	char ignored[PATH_MAX];

	if (!run_finder("--version", NULL, ignored))
		servers->find = find_by_program;
}

static void end_client(struct debuginfod *servers)
{
	(void)servers;
}
#else
#define CLIENT_MISSING "libdebuginfod.so.1 cannot be loaded; install libdebuginfod1"

static void find_client(struct debuginfod *servers)
{
	servers->library = dlopen("libdebuginfod.so.1", RTLD_NOW);

	void *(*begin)(void) =
		servers->library ? dlsym(servers->library, "debuginfod_begin") : NULL;

	servers->client = begin ? begin() : NULL;
	if (servers->client)
		servers->find = dlsym(servers->library, "debuginfod_find_debuginfo");
}

static void end_client(struct debuginfod *servers)
{
	void (*end)(void *) = servers->client ? dlsym(servers->library, "debuginfod_end") : NULL;

	/* The library stays loaded: those it depends on leave exit handlers behind. */
	if (end)
		end(servers->client);
}
#endif

static void connect_client(struct debuginfod *servers, struct notes *notes)
{
	const char *urls = getenv("DEBUGINFOD_URLS");

	servers->tried = true;
	if (!urls || !urls[strspn(urls, " ")])
		return;
	find_client(servers);
	if (!servers->find)
		notes_add(notes, "DEBUGINFOD_URLS is set, but " CLIENT_MISSING);
	/* Cancelling from the progress callback instead would cache the file as missing. */
	servers->budget_ns = getenv("DEBUGINFOD_MAXTIME") ? UINT64_MAX : TOTAL_BUDGET_NS;
	setenv("DEBUGINFOD_MAXTIME", FILE_BUDGET_SECONDS, 0);
}

struct elf_file *debuginfod_fetch(struct debuginfod *servers, const char *build_id,
				  const char *module, struct notes *notes)
{
	if (!servers->tried)
		connect_client(servers, notes);
	if (!servers->find || !build_id[0])
		return NULL;

	uint64_t start_ns = clock_ns(CLOCK_MONOTONIC);
	int fd = servers->spent_ns < servers->budget_ns
			 ? servers->find(servers->client, (const unsigned char *)build_id, 0, NULL)
			 : -ETIME;
	_cleanup_(elf_file_destroyp) struct elf_file *file = elf_file_create(fd);

	servers->spent_ns += clock_ns(CLOCK_MONOTONIC) - start_ns;
	if (fd == -ETIME)
		notes_add(notes,
			  "debuginfod was too slow to give the symbols of %s during the recording; "
			  "fetch them first with `debuginfod-find debuginfo %s`",
			  module, build_id);
	return file && !strcmp(file->build_id, build_id) ? take_ptr(&file) : NULL;
}

void debuginfod_deinit(struct debuginfod *servers)
{
	end_client(servers);
	*servers = (struct debuginfod){};
}
