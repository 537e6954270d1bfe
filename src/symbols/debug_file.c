#include "symbols/debug_file.h"

#include <limits.h>
#include <lzma.h>
#include <zlib.h>

#include "base/cursor.h"
#include "base/units.h"

#define MAX_PACKED_BYTES (16 * MIB)
#define MAX_EMBEDDED_BYTES (64 * MIB)
#define MAX_LZMA_MEMORY (128 * MIB)
#define MAX_CHECKSUMMED_BYTES (1024 * MIB)
#define CHUNK_BYTES (32 * KIB)

struct elf_file *debug_file_embedded(const struct elf_file *file)
{
	const Elf64_Shdr *section = elf_file_section(file, ".gnu_debugdata");
	_cleanup_free_ uint8_t *packed = elf_file_load(file, section, MAX_PACKED_BYTES);
	_cleanup_(lzma_end) lzma_stream stream = LZMA_STREAM_INIT;

	if (!packed || lzma_stream_decoder(&stream, MAX_LZMA_MEMORY, 0) != LZMA_OK)
		return NULL;

	_cleanup_close_ int fd = file_from_bytes("", 0);
	lzma_ret status = LZMA_OK;

	stream.next_in = packed;
	stream.avail_in = section->sh_size;
	while (status == LZMA_OK && stream.total_out < MAX_EMBEDDED_BYTES) {
		uint8_t chunk[CHUNK_BYTES];

		stream.next_out = chunk;
		stream.avail_out = sizeof(chunk);
		status = lzma_code(&stream, LZMA_FINISH);
		if (write(fd, chunk, sizeof(chunk) - stream.avail_out) < 0)
			return NULL;
	}
	if (status != LZMA_STREAM_END)
		return NULL;

	_cleanup_(elf_file_destroyp) struct elf_file *embedded = elf_file_create(take_fd(&fd));

	if (!embedded || !elf_file_charge(file, embedded->size))
		return NULL;
	return elf_file_use_account(take_ptr(&embedded), file->account);
}

/* What proves that a file is the one: its build ID if there is one, else its checksum. */
struct search {
	const char *build_id;
	uint32_t checksum;
	const char *link;      /* a file name, or NULL */
	const char *directory; /* of the stripped file */
};

static bool has_checksum(const struct elf_file *file, uint32_t expected)
{
	uint8_t chunk[CHUNK_BYTES];
	uLong checksum = 0;

	if (file->size > MAX_CHECKSUMMED_BYTES)
		return false;
	for (uint64_t offset = 0; offset < file->size; offset += sizeof(chunk)) {
		size_t size =
			file->size - offset < sizeof(chunk) ? file->size - offset : sizeof(chunk);

		if (!elf_file_read(file, offset, chunk, size))
			return false;
		checksum = crc32(checksum, chunk, size);
	}
	return checksum == expected;
}

_printf_(4, 5) static struct elf_file *try_path(const struct search *search, int root,
						enum file_links links, const char *format, ...)
{
	_cleanup_free_ char *path = FORMAT_ARGUMENTS(format);
	_cleanup_(elf_file_destroyp) struct elf_file *file =
		elf_file_create(file_open_in_root(root, path, links));

	/* A link may have the stripped file's own name. */
	if (!file || !(elf_file_section_of_type(file, SHT_SYMTAB) ||
		       elf_file_debug_section(file, ".debug_info") ||
		       elf_file_debug_section(file, ".debug_str")))
		return NULL;
	if (search->build_id[0] ? strcmp(file->build_id, search->build_id) != 0
				: !has_checksum(file, search->checksum))
		return NULL;
	return take_ptr(&file);
}

/*
 * Outside the owner's own root, a folder that it shares may hold its links, and a name that it gave
 * may be any path. Neither is followed there, but for names under the folder of debug files.
 */
static struct elf_file *search_root(const struct search *search, pid_t root_of, bool is_owners)
{
	const char *debug = getenv("WALLPROF_DEBUG_DIR") ?: "/usr/lib/debug";
	const char *id = search->build_id, *link = search->link, *directory = search->directory;
	_cleanup_close_ int root = file_hold_root(root_of);
	struct elf_file *found = NULL;

	if (root < 0)
		return NULL;
	if (id[0])
		found = try_path(search, root, LINKS_ALL, "%s/.build-id/%.2s/%s.debug", debug, id,
				 id + 2);
	if (found || !link)
		return found;
	if (!is_owners && strchr(link, '/') &&
	    (strncmp(link, debug, strlen(debug)) != 0 || strstr(link, "..")))
		return NULL;

	enum file_links beside = is_owners ? LINKS_ALL : LINKS_NONE;

	return try_path(search, root, beside, "%s/%s", directory, link)
		       ?: try_path(search, root, beside, "%s/.debug/%s", directory, link)
		       ?: try_path(search, root, LINKS_ALL, "%s/%s/%s", debug, directory, link);
}

static struct elf_file *search_roots(const struct search *search, const struct file_owner *owner)
{
	struct elf_file *found = owner->tid ? search_root(search, owner->tid, true) : NULL;

	if (!found && owner->parent)
		found = search_root(search, owner->parent, false);
	return found ?: search_root(search, 0, false);
}

struct elf_file *debug_file_find(const struct elf_file *file, const char *path,
				 const struct file_owner *owner)
{
	const Elf64_Shdr *section = elf_file_section(file, ".gnu_debuglink");
	_cleanup_free_ char *contents = elf_file_load(file, section, PATH_MAX);
	const char *slash = strrchr(path, '/');
	_cleanup_free_ char *directory = xstrndup(path, slash ? slash - path : 0);
	struct search search = { .build_id = file->build_id, .directory = directory };

	if (contents && !strchr(contents, '/')) {
		struct cursor cursor = cursor_over(contents, section->sh_size);

		cursor_seek(&cursor, (strlen(contents) + 4) & ~3UL);
		search.checksum = cursor_u32(&cursor);
		search.link = cursor.failed ? NULL : contents;
	}
	return search_roots(&search, owner);
}

struct elf_file *debug_file_shared(const struct elf_file *file, const struct file_owner *owner)
{
	const Elf64_Shdr *section = elf_file_section(file, ".gnu_debugaltlink");
	_cleanup_free_ char *contents = elf_file_load(file, section, PATH_MAX);
	char build_id[sizeof(file->build_id)] = "";

	if (!contents)
		return NULL;

	struct cursor cursor = cursor_over(contents, section->sh_size);
	struct search search = { build_id, .link = cursor_string(&cursor), .directory = "" };

	for (size_t i = 0; i < BUILD_ID_MAX && cursor_left(&cursor); i++)
		snprintf(build_id + 2 * i, 3, "%02x", cursor_u8(&cursor));
	return strlen(build_id) > 2 ? search_roots(&search, owner) : NULL;
}
