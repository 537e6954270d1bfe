/* A .dwo file, or a package of such, that lies beside a sound program. */
#include <fcntl.h>

#include "fuzz.h"
#include "symbols/lines.h"

static bool has_inlined_call(struct line_table *table, const Elf64_Shdr *text)
{
	struct source_line lines[4];
	bool found = false;

	for (uint64_t at = 0; at < text->sh_size; at += 3) {
		size_t count =
			line_table_find(table, text->sh_addr + at, "", lines, ARRAY_SIZE(lines));

		for (size_t i = 0; i < count; i++)
			fprintf(fuzz_sink(), "%s %s", lines[i].function, lines[i].file);
		found |= count > 1;
	}
	return found;
}

static bool run(const uint8_t *data, size_t size)
{
	_cleanup_free_ char *program = xasprintf("%s/fuzz/seeds/split.so", fuzz_build_folder());
	_cleanup_(elf_file_destroyp) struct elf_file *file =
		elf_file_create(open(program, O_RDONLY | O_CLOEXEC));
	_cleanup_(line_table_deinit) struct line_table table = {};
	char package[] = P_tmpdir "/wallprof-fuzz-XXXXXX.dwp";
	_cleanup_close_ int fd = mkstemps(package, strlen(".dwp"));
	_cleanup_free_ char *path = xstrndup(package, strlen(package) - strlen(".dwp"));

	FUZZ_CHECK(file && fd >= 0 && write(fd, data, size) == (ssize_t)size);
	line_table_load(&table, file, path, &(struct file_owner){});

	bool found = has_inlined_call(&table, elf_file_section(file, ".text"));

	unlink(package);
	return found;
}

static void add_seeds(fuzz_inputs *seeds)
{
	fuzz_add_files(seeds, "%s/fuzz/seeds/split.seed.*", fuzz_build_folder());
}

static const struct fuzz_target split_dwarf = { "split_dwarf", run, add_seeds };
REGISTER(fuzz_targets, split_dwarf);
