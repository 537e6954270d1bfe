/* Paths resolve inside a root in the same way, whether or not seccomp refuses openat2(). */
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "base/alloc.h"
#include "symbols/files.h"
#include "unit/lib/empty_folder.h"

#define FILE_PATH "jail/a/file"
#define NEVER (-1)

static const char *const symlinks[][2] = {
	{ "jail/absolute", "/a/file" }, { "jail/a/relative", "../a/./file" },
	{ "jail/a/top", "/" },          { "jail/folder", "a/" },
	{ "jail/up", "../../.." },      { "jail/out", "../secret" },
	{ "jail/loop", "loop" },
};

static const struct {
	const char *path;
	int strictest; /* of the file_links with which it leads to FILE_PATH */
} cases[] = {
	{ "/a/file", LINKS_NONE },
	{ "a//./file", LINKS_NONE },
	{ "/../../a/../a/file", LINKS_NONE },
	{ "/folder/file", LINKS_IN_FOLDERS },
	{ "/up/a/file", LINKS_IN_FOLDERS },
	{ "/a/top/../folder/file", LINKS_IN_FOLDERS },
	{ "/absolute", LINKS_ALL },
	{ "/folder/relative", LINKS_ALL },
	{ "../secret", NEVER },
	{ "/a/../../secret", NEVER },
	{ "/a/top/../secret", NEVER },
	{ "/out", NEVER },
	{ "/host", NEVER },
	{ "/loop", NEVER },
	{ "/a/file/", NEVER },
	{ "/a/file/../file", NEVER },
	{ "/absolute/", NEVER },
	{ "/a", NEVER },
	{ "", NEVER },
};

struct trial {
	int refusal; /* the errno of openat2(), or 0 to allow it */
	bool ready;
	ino_t found[ARRAY_SIZE(cases)][LINKS_NONE + 1], through_proc;
};

static ino_t inode_in(const char *root_path, const char *path, enum file_links links)
{
	struct stat status;
	_cleanup_close_ int root = open(root_path, O_PATH);
	_cleanup_close_ int held = file_hold_in_root(root, path, links, &status);

	return held < 0 ? 0 : status.st_ino;
}

static bool refuse_openat2(int code)
{
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_openat2, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | code),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog program = { ARRAY_SIZE(filter), filter };

	return !prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) &&
	       !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program);
}

/* A filter cannot be taken off, but it ends with its thread. */
static void *run_trial(void *argument)
{
	struct trial *trial = argument;

	trial->ready = !trial->refusal || refuse_openat2(trial->refusal);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		for (int links = LINKS_ALL; links <= LINKS_NONE; links++)
			trial->found[i][links] = inode_in("jail", cases[i].path, links);
	trial->through_proc = inode_in("/", "/proc/self/cwd/secret", LINKS_ALL);
	return NULL;
}

static void check_paths(int refusal)
{
	struct trial trial = { .refusal = refusal };
	struct stat file;
	pthread_t thread;

	assert_int_equal(stat(FILE_PATH, &file), 0);
	assert_int_equal(pthread_create(&thread, NULL, run_trial, &trial), 0);
	pthread_join(thread, NULL);
	assert_true(trial.ready);
	assert_int_equal(trial.through_proc, 0);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		for (int links = LINKS_ALL; links <= LINKS_NONE; links++)
			if (trial.found[i][links] !=
			    (links <= cases[i].strictest ? file.st_ino : 0))
				fail_msg("'%s' with links %d", cases[i].path, links);
}

static void test_paths_stay_inside_the_root(void **state)
{
	(void)state;
	check_paths(0);
}

static void test_paths_stay_inside_the_root_where_openat2_is_refused(void **state)
{
	(void)state;
	check_paths(ENOSYS);
	check_paths(EPERM);
}

static int make_tree(void **state)
{
	if (empty_folder_enter(state) || mkdir("jail", 0700) || mkdir("jail/a", 0700) ||
	    mknod(FILE_PATH, S_IFREG | 0600, 0) || mknod("secret", S_IFREG | 0600, 0))
		return -1;
	for (size_t i = 0; i < ARRAY_SIZE(symlinks); i++)
		if (symlink(symlinks[i][1], symlinks[i][0]))
			return -1;

	_cleanup_free_ char *secret = realpath("secret", NULL);

	return secret ? symlink(secret, "jail/host") : -1;
}

static int remove_tree(void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(symlinks); i++)
		unlink(symlinks[i][0]);
	return unlink("jail/host") || unlink(FILE_PATH) || rmdir("jail/a") || rmdir("jail") ||
	       empty_folder_leave(state);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_paths_stay_inside_the_root),
		cmocka_unit_test(test_paths_stay_inside_the_root_where_openat2_is_refused),
	};

	return cmocka_run_group_tests(tests, make_tree, remove_tree);
}
