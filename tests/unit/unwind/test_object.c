/* Feeds the unwinder ELF files made here: a sound one, and then every kind of damage to it. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include <dwarf.h>

#include "base/units.h"
#include "unwind/object.h"

#ifdef ARCH_X86_64
#define MACHINE EM_X86_64
#else
#define MACHINE EM_AARCH64
#endif

#define STRINGS "\0.symtab\0.eh_frame\0__read\0read@@V1\0read64\0label\0counter"
enum {
	BASE = 0x400000,
	/* Offsets of functions, each 0x20 long and with an entry in .eh_frame. */
	NAMED = 0x1000,
	UNNAMED = 0x1020,
	SIZELESS = 0x1040,
	UNDESCRIBED = 0x1060,
	CODE_END = 0x1080,
};

struct __attribute__((packed)) frame_entry {
	uint32_t length, back_to_common;
	uint64_t start, size;
	uint8_t instructions[8];
};

struct sample {
	Elf64_Ehdr header;
	Elf64_Phdr segment;
	Elf64_Shdr sections[4];
	Elf64_Sym symbols[6];
	struct __attribute__((packed)) {
		uint32_t length, id;
		uint8_t body[16];
		struct frame_entry entries[3];
		uint32_t end;
	} frames;
	char strings[sizeof(STRINGS)];
};

#define SECTION(name, type, member)                                           \
	{                                                                     \
		.sh_name = (name), .sh_type = (type),                         \
		.sh_offset = offsetof(struct sample, member),                 \
		.sh_size = sizeof(((struct sample *)0)->member), .sh_link = 3 \
	}
#define SYMBOL(name, type, offset, size)                                               \
	{                                                                              \
		(name), ELF64_ST_INFO(STB_GLOBAL, type), 0, 1, BASE + (offset), (size) \
	}
#define ENTRY(index, offset, ...)                             \
	{                                                     \
		28, 28 + 32 * (index), BASE + (offset), 0x20, \
		{                                             \
			__VA_ARGS__                           \
		}                                             \
	}

static const struct sample sound = {
	.header = { .e_ident = { 0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT },
		    .e_machine = MACHINE,
		    .e_phoff = offsetof(struct sample, segment),
		    .e_phentsize = sizeof(Elf64_Phdr),
		    .e_phnum = 1,
		    .e_shoff = offsetof(struct sample, sections),
		    .e_shentsize = sizeof(Elf64_Shdr),
		    .e_shnum = 4,
		    .e_shstrndx = 3 },
	.segment = { PT_LOAD, PF_X, .p_vaddr = BASE, .p_filesz = CODE_END, .p_memsz = CODE_END },
	.sections = { {},
		      SECTION(1, SHT_SYMTAB, symbols),
		      SECTION(9, SHT_PROGBITS, frames),
		      SECTION(0, SHT_STRTAB, strings) },
	.symbols = { {},
		     SYMBOL(19, STT_FUNC, NAMED, 0x20),
		     SYMBOL(26, STT_FUNC, NAMED, 0x20),
		     SYMBOL(35, STT_FUNC, NAMED, 0x20),
		     SYMBOL(42, STT_FUNC, SIZELESS, 0),
		     SYMBOL(48, STT_OBJECT, 0x800, 8) },
	/* A frame is 16 bytes, with the return address in the upper 8. */
	.frames = { 20,
		    0,
		    { 1, 0, 1, 0x78, REG_RETURN, DW_CFA_def_cfa, REG_SP, 16,
		      DW_CFA_offset | REG_RETURN, 1 },
		    { ENTRY(0, NAMED, DW_CFA_nop),
		      ENTRY(1, UNNAMED, DW_CFA_advance_loc | 8, DW_CFA_def_cfa_expression, 3,
			    DW_OP_breg0 + REG_SP, 0, DW_OP_deref),
		      ENTRY(2, SIZELESS, DW_CFA_undefined, REG_RETURN) },
		    0 },
	.strings = STRINGS,
};

static struct notes notes;
static struct object_store store = { .notes = &notes };
static int fd = -1;

/* As if we had mapped the descriptor's file as "/lib/sample.so". */
static struct object *acquire(void)
{
	struct object *object = xcalloc(1, sizeof(*object));

	*object = (struct object){ .store = &store,
				   .path = xstrdup("/lib/sample.so"),
				   .module = "sample.so",
				   .build_id = xstrdup(""),
				   .file = elf_file_create(dup(fd)) };
	vec_push(&store.objects, object);
	return object;
}

static int forget(void **state)
{
	(void)state;
	object_store_deinit(&store);
	notes_deinit(&notes);
	closep(&fd);
	fd = -1;
	return 0;
}

static struct object *load(const void *bytes, size_t size)
{
	forget(NULL);
	fd = file_from_bytes(bytes, size);
	return acquire();
}

static const char *name_at(struct object *object, uint64_t offset)
{
	return object_site(object, offset)->frame.name;
}

static uint64_t words[4];
static struct registers registers;

/* Steps from a stack that is `words`, at 0x7000. */
static enum step_result step(struct object *object, uint64_t offset, uint64_t fp)
{
	struct stack_copy stack = { (const uint8_t *)words, 0x7000, sizeof(words) };

	registers_init(&registers,
		       (uint64_t[ARCH_REG_COUNT]){ [ARCH_REG_SP] = 0x7000, [ARCH_REG_FP] = fp });
	return rule_step(&object_site(object, offset)->rule, &stack, &registers);
}

static void test_the_public_alias_is_preferred(void **state)
{
	const struct frame *frame = &object_site(load(&sound, sizeof(sound)), NAMED + 5)->frame;

	(void)state;
	assert_string_equal(frame->name, "read");
	assert_int_equal(frame->address, BASE + NAMED + 5);
	assert_int_equal(frame->function_offset, 5);
}

static void test_code_past_a_symbol_is_named_by_its_unwind_entry(void **state)
{
	struct object *object = load(&sound, sizeof(sound));

	(void)state;
	assert_string_equal(name_at(object, UNNAMED), "sample.so+0x401020");
	assert_string_equal(name_at(object, UNNAMED + 0x1f), "sample.so+0x401020");
	assert_string_equal(name_at(object, SIZELESS + 0x1f), "label");
	assert_string_equal(name_at(object, UNDESCRIBED + 1), "sample.so+0x401061");
}

static void test_symbols_are_found_by_name_and_data_by_address(void **state)
{
	struct object *object = load(&sound, sizeof(sound));
	uint64_t address, size;
	_cleanup_free_ char *name = object_symbol_name(object, SYMBOL_DATA, BASE + 0x807, &address);

	(void)state;
	assert_string_equal(name, "counter");
	assert_null(object_symbol_name(object, SYMBOL_DATA, BASE + 0x808, &address));
	assert_true(object_find_symbol(object, "read64", &address, &size));
	assert_int_equal(address, BASE + NAMED);
	assert_false(object_find_symbol(object, "read6", &address, &size));
}

static void test_a_name_is_sought_in_the_tables_only_once(void **state)
{
	struct object *object = load(&sound, sizeof(sound));
	uint64_t address, size;

	(void)state;
	for (int round = 0; round < 2; round++) {
		while (object->symtab_count)
			symtab_deinit(&object->symtabs[--object->symtab_count]);
		address = 0;
		assert_true(object_find_symbol(object, "read64", &address, &size));
		assert_int_equal(address, BASE + NAMED);
		assert_false(object_find_symbol(object, "read6", &address, &size));
	}
	assert_int_equal(object->symtab_count, 0);
}

static void test_rules_give_the_caller_or_say_why_not(void **state)
{
	struct object *object = load(&sound, sizeof(sound));

	(void)state;
	memcpy(words, (uint64_t[]){ 0x7020, 0x111, 0, 0x333 }, sizeof(words));
	assert_int_equal(step(object, NAMED, 0), STEP_DONE);
	assert_int_equal(registers.pc, 0x111);
	assert_int_equal(registers.values[REG_SP], 0x7010);
	assert_int_equal(step(object, UNNAMED + 8, 0), STEP_DONE);
	assert_int_equal(registers.pc, 0x333);
	assert_int_equal(step(object, SIZELESS, 0), STEP_ROOT);
	words[0] = 0x7028;
	assert_int_equal(step(object, UNNAMED + 8, 0), STEP_PAST_COPY);
	words[0] = 0;
	assert_int_equal(step(object, UNNAMED + 8, 0), STEP_NONSENSE);
}

static void test_a_frame_pointer_is_followed_only_if_it_is_plausible(void **state)
{
	struct object *object = load(&sound, sizeof(sound));

	(void)state;
	words[3] = 0x333;
	assert_int_equal(step(object, UNDESCRIBED, 0x7010), STEP_DONE);
	assert_int_equal(registers.pc, 0x333);
	assert_int_equal(step(object, UNDESCRIBED, 0x7018), STEP_PAST_COPY);
	assert_int_equal(step(object, UNDESCRIBED, 0x7004), STEP_NONSENSE);
	assert_int_equal(step(object, UNDESCRIBED, 0x6ff0), STEP_NONSENSE);
	assert_int_equal(step(object, UNDESCRIBED, 0), STEP_NONSENSE);
}

static void exercise(struct object *object)
{
	uint64_t address, size;

	for (uint64_t offset = NAMED; offset < CODE_END; offset += 0x18) {
		assert_true(*name_at(object, offset));
		step(object, offset, 0x7000);
	}
	object_find_symbol(object, "counter", &address, &size);
}

static void test_a_file_cut_anywhere_gives_offsets(void **state)
{
	(void)state;
	for (size_t size = 0; size < offsetof(struct sample, strings) + sizeof(STRINGS); size++) {
		struct object *object = load(&sound, size);

		exercise(object);
		assert_memory_equal(name_at(object, NAMED), "sample.so+0x", 12);
	}
}

static void test_no_damaged_byte_does_harm(void **state)
{
	static const uint8_t values[] = { 0x00, 0x01, 0x08, 0x7f, 0x80, 0xff };

	(void)state;
	for (size_t at = 0; at < sizeof(sound); at++) {
		for (size_t i = 0; i < sizeof(values); i++) {
			struct sample damaged = sound;

			((uint8_t *)&damaged)[at] = values[i];
			exercise(load(&damaged, sizeof(damaged)));
		}
	}
}

static void test_a_file_cut_while_in_use_gives_offsets(void **state)
{
	struct object *object = load(&sound, sizeof(sound));

	(void)state;
	assert_string_equal(name_at(object, NAMED), "read");
	assert_int_equal(ftruncate(fd, 0), 0);
	exercise(object);
	assert_string_equal(name_at(object, NAMED + 1), "sample.so+0x401001");
}

static void test_huge_sections_of_a_sparse_file_are_not_read(void **state)
{
	struct sample huge = sound;

	(void)state;
	huge.sections[1].sh_size = huge.sections[2].sh_size = 1ULL << 40;
	load(&huge, sizeof(huge));
	assert_int_equal(ftruncate(fd, 1LL << 41), 0);
	assert_string_equal(name_at(acquire(), NAMED), "sample.so+0x401000");
}

static void test_a_name_is_found_wherever_it_lies_among_many_strings(void **state)
{
	const size_t size = 256 * KIB;
	_cleanup_free_ struct sample *large = xmalloc(sizeof(sound) + size);
	uint64_t address, symbol_size;

	(void)state;
	for (size_t at = 64 * KIB - sizeof("sought"); at <= 64 * KIB; at++) {
		memset(large, 'x', sizeof(sound) + size);
		memcpy(large, &sound, sizeof(sound));
		memcpy((char *)large + offsetof(struct sample, strings) + at, "sought",
		       sizeof("sought"));
		large->sections[3].sh_size = size;
		large->symbols[5].st_name = at;

		struct object *object = load(large, sizeof(sound) + size);

		assert_true(object_find_symbol(object, "sought", &address, &symbol_size));
		assert_int_equal(address, BASE + 0x800);
		assert_false(object_find_symbol(object, "ought", &address, &symbol_size));
	}
}

static struct object *acquire_counted(void)
{
	struct object *object = acquire();

	object->account.total_bytes = &store.table_bytes;
	elf_file_use_account(object->file, &object->account);
	return object;
}

static void test_the_tables_of_all_files_share_a_bounded_memory(void **state)
{
	(void)state;
	load(&sound, sizeof(sound));

	struct object *greedy = acquire_counted(), *late = acquire_counted();

	for (size_t bytes = 1024 * MIB; bytes; bytes /= 2)
		while (elf_file_charge(greedy->file, bytes))
			;
	assert_in_range(store.table_bytes, 255 * MIB, 256 * MIB);
	assert_string_equal(name_at(late, NAMED + 1), "sample.so+0x401001");

	_cleanup_free_ char *note = notes_take(&notes);

	assert_non_null(strstr(note, "/lib/sample.so do not fit"));
	object_close(greedy);
	assert_string_equal(name_at(acquire_counted(), NAMED + 1), "read");
}

/* A runtime's source of names, which takes the files whose header has flags. */
static void *open_flagged(const struct elf_file *file)
{
	return file->header.e_flags == 0x5a5a ? xstrdup("main.handle") : NULL;
}

static char *name_flagged(void *name, uint64_t address, uint64_t *start)
{
	if (address < BASE + UNDESCRIBED)
		return NULL;
	*start = BASE + UNDESCRIBED;
	return xstrdup(name);
}

static const struct code_source flagged = { open_flagged, free, .name = name_flagged };
REGISTER(code_sources, flagged);

static void test_a_registered_source_adds_names(void **state)
{
	struct sample sample = sound;

	(void)state;
	sample.header.e_flags = 0x5a5a;

	struct object *object = load(&sample, sizeof(sample));

	assert_string_equal(name_at(object, UNDESCRIBED + 4), "main.handle");
	assert_string_equal(name_at(object, NAMED), "read");
}

static void test_the_kernels_own_files_are_not_opened(void **state)
{
	_cleanup_close_ int root = file_hold_root(0);
	_cleanup_close_ int ordinary = file_open_in_root(root, "/bin/sh", LINKS_ALL);

	(void)state;
	assert_true(ordinary >= 0);
	assert_int_equal(file_open_in_root(root, "/proc/version", LINKS_ALL), -1);
	assert_int_equal(file_open_in_root(root, "/sys/devices/system/cpu/online", LINKS_ALL), -1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_the_kernels_own_files_are_not_opened),
		cmocka_unit_test_setup_teardown(test_the_public_alias_is_preferred, NULL, forget),
		cmocka_unit_test_setup_teardown(
			test_code_past_a_symbol_is_named_by_its_unwind_entry, NULL, forget),
		cmocka_unit_test_setup_teardown(test_symbols_are_found_by_name_and_data_by_address,
						NULL, forget),
		cmocka_unit_test_setup_teardown(test_a_name_is_sought_in_the_tables_only_once, NULL,
						forget),
		cmocka_unit_test_setup_teardown(test_rules_give_the_caller_or_say_why_not, NULL,
						forget),
		cmocka_unit_test_setup_teardown(
			test_a_frame_pointer_is_followed_only_if_it_is_plausible, NULL, forget),
		cmocka_unit_test_setup_teardown(test_a_file_cut_anywhere_gives_offsets, NULL,
						forget),
		cmocka_unit_test_setup_teardown(test_no_damaged_byte_does_harm, NULL, forget),
		cmocka_unit_test_setup_teardown(test_a_file_cut_while_in_use_gives_offsets, NULL,
						forget),
		cmocka_unit_test_setup_teardown(test_huge_sections_of_a_sparse_file_are_not_read,
						NULL, forget),
		cmocka_unit_test_setup_teardown(
			test_a_name_is_found_wherever_it_lies_among_many_strings, NULL, forget),
		cmocka_unit_test_setup_teardown(test_the_tables_of_all_files_share_a_bounded_memory,
						NULL, forget),
		cmocka_unit_test_setup_teardown(test_a_registered_source_adds_names, NULL, forget),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
