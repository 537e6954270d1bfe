#include "runtime/jvm/hotspot.h"

#include "host/memory.h"

#define MAX_SYMBOL_BYTES 400
/* An interpreted frame keeps its method this far below the frame pointer, on both machines. */
#define METHOD_BELOW_FP 24

bool hotspot_find_interpreter(struct hotspot *hotspot, pid_t tid)
{
	const uint64_t *fields = hotspot->layout.fields;
	uint64_t queue = memory_peek(tid, fields[INTERPRETER_CODE], 8);
	uint64_t start = memory_peek(tid, queue + fields[QUEUE_BUFFER], 8);
	uint64_t size = memory_peek(tid, queue + fields[QUEUE_LIMIT], 4);

	if (!start || !size)
		return false;
	hotspot->interpreter_start = start;
	hotspot->interpreter_size = size;
	return true;
}

bool hotspot_init(struct hotspot *hotspot, const struct module *jvm, pid_t tid)
{
	hotspot_layout_read(jvm, tid, &hotspot->layout);
	return hotspot_layout_has(&hotspot->layout, HOTSPOT_BITS_THROUGH(SYMBOL_BODY)) &&
	       hotspot->layout.pool_size && hotspot_find_interpreter(hotspot, tid);
}

uint64_t hotspot_method(const struct hotspot *hotspot, uint64_t address,
			const struct registers *registers, const struct stack_copy *stack)
{
	uint64_t slot = registers->values[REG_FP] - METHOD_BELOW_FP;

	if (address - hotspot->interpreter_start >= hotspot->interpreter_size ||
	    !(registers->known >> REG_FP & 1) || slot < registers->values[REG_SP])
		return 0;
	return stack_copy_word(stack, slot);
}

static bool read_symbol(const struct hotspot *hotspot, pid_t tid, uint64_t symbol, char *out)
{
	size_t length = memory_peek(tid, symbol + hotspot->layout.fields[SYMBOL_LENGTH], 2);

	if (!length || length > MAX_SYMBOL_BYTES ||
	    memory_read(tid, symbol + hotspot->layout.fields[SYMBOL_BODY], out, length) != length)
		return false;
	out[length] = '\0';
	for (char *at = out; at < out + length; at++) {
		if ((unsigned char)*at <= ' ')
			return false;
		if (*at == '/')
			*at = '.';
	}
	return true;
}

char *hotspot_method_name(const struct hotspot *hotspot, pid_t tid, uint64_t method)
{
	const uint64_t *fields = hotspot->layout.fields;
	uint64_t constants = memory_peek(tid, method + fields[METHOD_CONSTANTS], 8);
	uint64_t pool = memory_peek(tid, constants + fields[CONSTANTS_POOL], 8);
	uint64_t index = memory_peek(tid, constants + fields[CONSTANTS_NAME_INDEX], 2);
	uint64_t holder = memory_peek(tid, pool + fields[POOL_HOLDER], 8);
	char class_name[MAX_SYMBOL_BYTES + 1], name[MAX_SYMBOL_BYTES + 1];

	if (index >= memory_peek(tid, pool + fields[POOL_LENGTH], 4) ||
	    !read_symbol(hotspot, tid, memory_peek(tid, holder + fields[CLASS_NAME], 8),
			 class_name) ||
	    !read_symbol(hotspot, tid,
			 memory_peek(tid, pool + hotspot->layout.pool_size + 8 * index, 8), name))
		return NULL;

	/* The class of a lambda ends in an address, which differs from run to run. */
	char *address = strstr(class_name, "+0x");

	if (address)
		*address = '\0';
	return xasprintf("%s.%s", class_name, name);
}
