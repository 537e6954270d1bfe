/* A Go program's file: its pclntab, and the types and code that say where its goroutines are. */
#include <sys/param.h>

#include "fake_process.h"
#include "objects.h"
#include "probe/binary.h"
#include "runtime/go/layout.h"
#include "unwind/object.h"

enum {
	MAX_FUNCTIONS = 8,
	MAX_PROBED_FUNCTIONS = 1000,
	FUNCTION_BYTES = 32,
};

static void visit_address(struct object *object, uint64_t offset)
{
	const struct site *site = object_site(object, offset);
	struct source_line lines[4];
	size_t count = object->source ? object->source->lines(object->source_state, &site->frame,
							      lines, ARRAY_SIZE(lines))
				      : 0;

	FUZZ_CHECK(count <= ARRAY_SIZE(lines));
	while (count--)
		fprintf(fuzz_sink(), "%s %s", lines[count].function, lines[count].file);
}

static bool visit(struct object *object, const uint8_t *data, size_t size)
{
	_cleanup_(go_table_destroyp) struct go_table *table = go_table_create(object->file);
	char version[GO_VERSION_SIZE];
	struct go_layout layout;

	(void)data, (void)size;
	go_file_version(object->file, version);
	if (!table)
		return false;
	for (size_t i = 0; i < MIN(table->function_count, MAX_FUNCTIONS); i++)
		for (uint64_t at = 0; at < FUNCTION_BYTES; at += 12)
			visit_address(object, go_table_function(table, i).address - FAKE_BASE + at);
	if (table->function_count < MAX_PROBED_FUNCTIONS) {
		struct binary binary;

		binary_init(&binary, object);
		binary_deinit(&binary);
	}
	return fuzz_succeeded(go_layout_read(table, &layout)) && layout.socket.family;
}

static bool run(const uint8_t *data, size_t size)
{
	return with_object(data, size, visit);
}

/* A real Go program has a megabyte that is never read, so the seed is a miniature. */

extern const Elf64_Ehdr own_header __asm__("__ehdr_start");

struct field {
	const char *name;
	uint64_t type;
};

static uint64_t place_scalar(fuzz_bytes *file, uint64_t size)
{
	return FAKE_WORDS(file, size);
}

static uint64_t place_pointer(fuzz_bytes *file, uint64_t to)
{
	return FAKE_WORDS(file, 8, 0, 22ULL << 56, 0, 0, 0, to);
}

/* Its fields are 16 bytes apart. */
static uint64_t place_struct(fuzz_bytes *file, const struct field *fields, size_t count)
{
	uint64_t words[16][3];

	for (size_t i = 0; i < count; i++) {
		char name[32] = { 0, (char)strlen(fields[i].name) };

		words[i][0] = fake_place(file, name, stpcpy(name + 2, fields[i].name) - name);
		words[i][1] = fields[i].type;
		words[i][2] = 16 * i;
	}

	uint64_t list = fake_place(file, words, count * sizeof(words[0]));

	return FAKE_WORDS(file, 16 * count, 0, 25ULL << 56, 0, 0, 0, 0, list, count);
}

#define STRUCT(file, ...)                                   \
	place_struct(file, (struct field[]){ __VA_ARGS__ }, \
		     sizeof((struct field[]){ __VA_ARGS__ }) / sizeof(struct field))

static const char *const function_names[] = { "runtime.malg",  "runtime.makechan",
					      "net.socket",    "runtime.allgadd",
					      "runtime.mcall", "main.Map[int].Get" };

/* The first three functions each refer to a type, and the fourth to a slice. */
static void place_types(fuzz_bytes *file, uint64_t referred[4])
{
	uint64_t byte = place_scalar(file, 1), word = place_scalar(file, 8);
	uint64_t half = place_scalar(file, 4), pair = place_scalar(file, 16);
	uint64_t tls = place_scalar(file, 48);
	uint64_t stack = STRUCT(file, { "lo", word }, { "hi", word });
	uint64_t sched =
		STRUCT(file, { "sp", word }, { "pc", word }, { "lr", word }, { "g", word });
	uint64_t m = place_pointer(file, STRUCT(file, { "g0", word }, { "curg", word },
						{ "procid", word }, { "vdsoSP", word },
						{ "vdsoPC", word }, { "tls", tls }));
	uint64_t waiter =
		place_pointer(file, STRUCT(file, { "g", word }, { "elem", word }, { "c", word }));

	referred[0] = STRUCT(file, { "stack", stack }, { "stackguard0", word }, { "m", m },
			     { "sched", sched }, { "syscallsp", word }, { "syscallpc", word },
			     { "goid", word }, { "atomicstatus", half }, { "waitreason", byte },
			     { "trackingSeq", byte }, { "waiting", waiter }, { "lockedm", word });
	referred[1] = STRUCT(file, { "qcount", word }, { "elemtype", word });
	referred[2] = STRUCT(file, { "pfd", word }, { "family", word }, { "sotype", word },
			     { "isConnected", byte }, { "laddr", pair }, { "raddr", pair });
	referred[3] = FAKE_WORDS(file, 0, 0, 0);
}

/* Each function takes the address that it refers to, and the one 16 bytes on. */
static uint64_t place_code(fuzz_bytes *file)
{
	uint64_t referred[ARRAY_SIZE(function_names)] = {};

	place_types(file, referred);

	uint64_t text = FAKE_BASE + file->count;

	for (size_t i = 0; i < ARRAY_SIZE(function_names); i++) {
		uint8_t code[FUNCTION_BYTES] = "\x48\x8d\x05....\x48\x8d\x05...."
					       "\x64\x4c\x89\x34\x25\xf8\xff\xff\xff\xc3";
		uint64_t at = FAKE_BASE + file->count;

		memcpy(code + 3, &(uint32_t){ referred[i] - at - 7 }, 4);
		memcpy(code + 10, &(uint32_t){ referred[i] + 16 - at - 14 }, 4);
		fake_place(file, code, sizeof(code));
	}
	return text;
}

/* A table in the form of Go 1.20, and the runtime.moduledata that points to it. */
static uint64_t place_module(fuzz_bytes *file, uint64_t text)
{
	enum {
		COUNT = ARRAY_SIZE(function_names)
	};
	/* At 1, 0 throughout; at 4, -1 and then 0 from the ninth byte. */
	static const uint8_t runs[] = { 0, 2, FUNCTION_BYTES, 0, 0, 8, 2, FUNCTION_BYTES - 8, 0 };
	uint64_t base = FAKE_WORDS(file, 0x08010000fffffff1, COUNT, 1, 0, 72, 0, 0, 0, 0);
	uint64_t words[41] = { base, base + 72 };
	uint32_t entries[COUNT + 1][2] = { [COUNT] = { COUNT * FUNCTION_BYTES } };

	for (uint32_t i = 0; i < COUNT; i++) {
		entries[i][0] = i * FUNCTION_BYTES;
		entries[i][1] = fake_text(file, function_names[i]) - words[1];
	}
	fake_set(file, base + 40, FAKE_WORDS(file, 0) - base);
	fake_set(file, base + 48, fake_text(file, "/src/shop.go") - base);
	fake_set(file, base + 56, fake_place(file, runs, sizeof(runs)) - base);

	uint64_t functions = fake_place(file, entries, sizeof(entries));

	for (uint32_t i = 0; i < COUNT; i++) {
		const uint32_t record[] = { 0, entries[i][1], 0, 0, 1, 1, 1, 3, 0,
					    0, 4 << 24,       0, 0, 4, 0, 0, 0, 0 };

		entries[i][1] = fake_place(file, record, sizeof(record)) - functions;
	}
	memcpy(file->items + functions - FAKE_BASE, entries, sizeof(entries));
	fake_set(file, base + 64, functions - base);
	words[21] = text + entries[COUNT][0];
	words[22] = words[38] = text;
	words[37] = FAKE_BASE;
	words[40] = FAKE_WORDS(file, 0, 0); /* one inlined call */
	return fake_place(file, words, sizeof(words));
}

static Elf64_Shdr section_at(uint32_t name, uint64_t address, uint64_t size)
{
	return (Elf64_Shdr){ name, SHT_PROGBITS, .sh_addr = address,
			     .sh_offset = address - FAKE_BASE, .sh_size = size };
}

static void add_seeds(fuzz_inputs *seeds)
{
	static const char names[] = "\0.go.buildinfo\0.noptrdata\0.data\0.rela";
	static const char info[96] = { [33] = 'g', 'o', '1', '.', '2', '0' };
	fuzz_bytes *file = vec_add(seeds);
	struct {
		Elf64_Ehdr file;
		Elf64_Phdr segment;
	} headers = {};

	fake_place(file, &headers, sizeof(headers));

	uint64_t module = place_module(file, place_code(file));
	uint64_t reason = fake_text(file, "GC assist marking");
	Elf64_Shdr sections[5] = { [2] = section_at(15, module, 8) };

	sections[0] = section_at(0, fake_place(file, names, sizeof(names)), sizeof(names));
	sections[1] = section_at(1, fake_place(file, info, sizeof(info)), sizeof(info));
	sections[3] = section_at(26, FAKE_WORDS(file, 0, 0, reason, 17), 32);
	sections[4] = section_at(32, FAKE_WORDS(file, module, R_X86_64_RELATIVE, module), 24);
	sections[4].sh_type = SHT_RELA;
	headers.file = (Elf64_Ehdr){
		.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB },
		.e_machine = own_header.e_machine,
		.e_phoff = sizeof(Elf64_Ehdr),
		.e_phentsize = sizeof(Elf64_Phdr),
		.e_phnum = 1,
		.e_shoff = fake_place(file, sections, sizeof(sections)) - FAKE_BASE,
		.e_shentsize = sizeof(Elf64_Shdr),
		.e_shnum = ARRAY_SIZE(sections),
	};
	headers.segment = (Elf64_Phdr){ PT_LOAD, PF_R | PF_W | PF_X, .p_vaddr = FAKE_BASE,
					.p_filesz = file->count, .p_memsz = file->count };
	memcpy(file->items, &headers, sizeof(headers));
}

static const struct fuzz_target go_file = { "go_file", run, add_seeds };
REGISTER(fuzz_targets, go_file);
