/* The forms are those of oops/constMethod.hpp, oops/method.cpp and cpu/ARCH/frame_ARCH.hpp. */
#include "runtime/jvm/hotspot.h"

#include <sys/param.h>

enum {
	SINCE_MIRROR_IN_FRAME = 9,
	SINCE_NO_ZERO_BYTES = 20,

	/* An interpreted frame keeps its method this far below the frame pointer, on both machines.
	 */
	METHOD_BELOW_FP = 24,
	OLD_BYTECODE_BELOW_FP = 56,
#ifdef ARCH_X86_64
	BYTECODE_BELOW_FP = 64,
#else
	BYTECODE_BELOW_FP = 72,
#endif

	HAS_LINES = 1,
	LONG_STEP = 0xff,
	MAX_LINES_BYTES = 1 << 15,
};

bool hotspot_find_interpreter(struct hotspot *hotspot, pid_t tid)
{
	const struct hotspot_layout *layout = &hotspot->layout;
	uint64_t queue = hotspot_peek(layout, tid, 0, INTERPRETER_CODE, 8);
	uint64_t start = hotspot_peek(layout, tid, queue, QUEUE_BUFFER, 8);
	uint64_t size = hotspot_peek(layout, tid, queue, QUEUE_LIMIT, 4);

	if (!start || !size)
		return false;
	hotspot->interpreter_start = start;
	hotspot->interpreter_size = size;
	return true;
}

bool hotspot_init(struct hotspot *hotspot, const struct module *jvm, pid_t tid)
{
	const struct hotspot_layout *layout = &hotspot->layout;

	hotspot_layout_read(jvm, tid, &hotspot->layout);
	hotspot->bytecode_below_fp =
		layout->version < SINCE_MIRROR_IN_FRAME ? OLD_BYTECODE_BELOW_FP : BYTECODE_BELOW_FP;
	return hotspot_layout_has_through(layout, SYMBOL_BODY) && layout->version &&
	       layout->sizes[TYPE_POOL] && layout->sizes[TYPE_CONSTANTS] &&
	       hotspot_find_interpreter(hotspot, tid);
}

uint64_t hotspot_interpreted_method(const struct hotspot *hotspot, uint64_t address,
				    const struct registers *registers,
				    const struct stack_copy *stack)
{
	uint64_t slot = registers->values[REG_FP] - METHOD_BELOW_FP;

	if (!hotspot_is_interpreter(hotspot, address) || !(registers->known >> REG_FP & 1) ||
	    slot < registers->values[REG_SP])
		return 0;
	return stack_copy_word(stack, slot);
}

static bool read_symbol(const struct hotspot_layout *layout, pid_t tid, uint64_t symbol, char *out)
{
	size_t length = hotspot_peek(layout, tid, symbol, SYMBOL_LENGTH, 2);

	if (!length || length >= HOTSPOT_SYMBOL_SIZE ||
	    memory_read(tid, symbol + layout->fields[SYMBOL_BODY], out, length) != length)
		return false;
	out[length] = '\0';
	for (size_t i = 0; i < length; i++)
		if ((unsigned char)out[i] < ' ')
			return false;
	return true;
}

bool hotspot_class_name(const struct hotspot_layout *layout, pid_t tid, uint64_t class, char *out)
{
	return read_symbol(layout, tid, hotspot_peek(layout, tid, class, CLASS_NAME, 8), out);
}

bool hotspot_pool_text(const struct hotspot_layout *layout, pid_t tid, uint64_t pool,
		       uint64_t index, char *out)
{
	return index && index < hotspot_peek(layout, tid, pool, POOL_LENGTH, 4) &&
	       read_symbol(layout, tid,
			   memory_peek(tid, pool + layout->sizes[TYPE_POOL] + 8 * index, 8), out);
}

/* A class file names its source without the folder, which by custom is the package. */
static char *read_file_name(const struct hotspot_layout *layout, pid_t tid, uint64_t pool,
			    uint64_t class, const char *class_name)
{
	uint64_t index = hotspot_peek(layout, tid, pool, POOL_SOURCE_INDEX, 2)
				 ?: hotspot_peek(layout, tid, class, CLASS_SOURCE_INDEX, 2);
	const char *slash = strrchr(class_name, '/');
	char file[HOTSPOT_SYMBOL_SIZE];

	if (!hotspot_pool_text(layout, tid, pool, index, file))
		return NULL;
	return xasprintf("%.*s%s", slash ? (int)(slash + 1 - class_name) : 0, class_name, file);
}

/* The table of lines follows the bytecodes, and other tables follow it. */
static void read_code(struct hotspot_method *method, const struct hotspot_layout *layout, pid_t tid,
		      uint64_t constants)
{
	uint64_t end = constants + 8 * hotspot_peek(layout, tid, constants, CONSTANTS_SIZE, 4);

	method->code = constants + layout->sizes[TYPE_CONSTANTS];
	method->code_size = hotspot_peek(layout, tid, constants, CONSTANTS_CODE_SIZE, 2);

	uint64_t lines = method->code + method->code_size;

	if (lines >= end || !(hotspot_peek(layout, tid, constants, CONSTANTS_FLAGS, 1) & HAS_LINES))
		return;

	size_t size = MIN(end - lines, MAX_LINES_BYTES);

	method->lines = xmalloc(size);
	method->lines_size = memory_read(tid, lines, method->lines, size);
}

bool hotspot_method_init(struct hotspot_method *method, const struct hotspot_layout *layout,
			 pid_t tid, uint64_t address)
{
	uint64_t constants = hotspot_peek(layout, tid, address, METHOD_CONSTANTS, 8);
	uint64_t pool = hotspot_peek(layout, tid, constants, CONSTANTS_POOL, 8);
	uint64_t class = hotspot_peek(layout, tid, pool, POOL_HOLDER, 8);
	uint64_t index = hotspot_peek(layout, tid, constants, CONSTANTS_NAME_INDEX, 2);
	char class_name[HOTSPOT_SYMBOL_SIZE], name[HOTSPOT_SYMBOL_SIZE];

	*method = (struct hotspot_method){};
	if (!hotspot_class_name(layout, tid, class, class_name) ||
	    !hotspot_pool_text(layout, tid, pool, index, name))
		return false;

	/* The class of a lambda ends in an address, which differs from run to run. */
	char *suffix = strstr(class_name, "+0x");

	if (suffix)
		*suffix = '\0';
	method->file = read_file_name(layout, tid, pool, class, class_name);
	for (char *slash = class_name; (slash = strchr(slash, '/'));)
		*slash = '.';
	method->name = xasprintf("%s.%s", class_name, name);
	read_code(method, layout, tid, constants);
	return true;
}

void hotspot_method_deinit(struct hotspot_method *method)
{
	free(method->name);
	free(method->file);
	free(method->lines);
	*method = (struct hotspot_method){};
}

/* Digits of base 64, lowest first. A byte of 192 or more says that another follows. */
uint32_t hotspot_read_number(const struct hotspot_layout *layout, struct cursor *cursor)
{
	uint32_t number = 0, bias = layout->version >= SINCE_NO_ZERO_BYTES;

	for (int i = 0; i < HOTSPOT_MAX_NUMBER_BYTES; i++) {
		uint32_t byte = cursor_u8(cursor);

		number += (byte - bias) << (6 * i);
		if (byte < 192)
			break;
	}
	return number;
}

/* The sign is the lowest bit. */
static uint32_t read_step(const struct hotspot_layout *layout, struct cursor *cursor)
{
	uint32_t number = hotspot_read_number(layout, cursor);

	return number & 1 ? ~(number >> 1) : number >> 1;
}

/* Each entry steps from the last: in one byte, by 5 bits of bytecodes and 3 of lines. */
uint32_t hotspot_method_line(const struct hotspot_method *method,
			     const struct hotspot_layout *layout, uint32_t bytecode)
{
	struct cursor cursor = cursor_over(method->lines, method->lines_size);
	uint32_t start = 0, line = 0, best_start = 0, best_line = 0;

	if (bytecode >= method->code_size)
		bytecode = 0;
	for (uint8_t step; (step = cursor_u8(&cursor));) {
		start += step == LONG_STEP ? read_step(layout, &cursor) : (uint32_t)step >> 3;
		line += step == LONG_STEP ? read_step(layout, &cursor) : step & 7U;
		if (start == bytecode && !cursor.failed)
			return line;
		if (start < bytecode && start >= best_start) {
			best_start = start;
			best_line = line;
		}
	}
	return cursor.failed ? 0 : best_line;
}
