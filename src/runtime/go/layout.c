#include "runtime/go/layout.h"

#include <sys/param.h>

#include "base/units.h"
#include "runtime/go/references.h"

enum {
	TYPE_KIND = 23,
	KIND_MASK = 0x1f,
	KIND_POINTER = 22,
	KIND_STRUCT = 25,
	POINTER_TARGET = 48,
	STRUCT_FIELDS = 56,
	MAX_FIELDS = 256,
	MAX_SCANNED_BYTES = 64 * MIB,
};

/* internal/abi.StructField */
struct field {
	uint64_t name, type, offset;
};

/* A field by its path from some struct, and where in struct go_layout its offset goes. */
struct wanted_field {
	const char *path;
	size_t size, into;
};

#define INTO(member) offsetof(struct go_layout, member)

/* In a path, '.' enters a struct and '>' follows a pointer. */
static const struct wanted_field goroutine_fields[] = {
	{ "stack.lo", 8, INTO(thread.g_stack_low) },
	{ "stack.hi", 8, INTO(thread.g_stack_high) },
	{ "m", 8, INTO(thread.g_m) },
	{ "sched.sp", 8, INTO(thread.g_saved_sp) },
	{ "sched.pc", 8, INTO(thread.g_saved_pc) },
	{ "sched.lr", 8, INTO(thread.g_saved_link) },
	{ "syscallsp", 8, INTO(thread.g_syscall_sp) },
	{ "syscallpc", 8, INTO(thread.g_syscall_pc) },
	{ "lockedm", 8, INTO(thread.g_locked_m) },
	{ "goid", 8, INTO(thread.g_id) },
	{ "sched.g", 8, INTO(g_self) },
	{ "atomicstatus", 4, INTO(g_status) },
	{ "waitreason", 1, INTO(g_reason) },
	{ "trackingSeq", 1, INTO(g_switches) },
};

static const struct wanted_field thread_fields[] = {
	{ "m>g0", 8, INTO(thread.m_system_g) },    { "m>curg", 8, INTO(thread.m_current_g) },
	{ "m>procid", 8, INTO(thread.m_tid) },     { "m>vdsoSP", 8, INTO(thread.m_vdso_sp) },
	{ "m>vdsoPC", 8, INTO(thread.m_vdso_pc) }, { "m>tls", 48, INTO(thread.m_tls) },
};

static const struct wanted_field waiter_fields[] = {
	{ "waiting>g", 8, INTO(waiter_g) },
	{ "waiting>elem", 8, INTO(waiter_address) },
	{ "waiting>c", 8, INTO(waiter_channel) },
};

/* Go 1.26 wraps the pointers. */
static const struct wanted_field wrapped_waiter_fields[] = {
	{ "waiting>g", 8, INTO(waiter_g) },
	{ "waiting>elem.vu", 8, INTO(waiter_address) },
	{ "waiting>c.maybeTraceablePtr.vu", 8, INTO(waiter_channel) },
};

static const struct wanted_field channel_fields[] = { { "elemtype", 8, INTO(channel_element) } };

static const struct wanted_field socket_fields[] = {
	{ "family", 8, INTO(socket.family) },
	{ "sotype", 8, INTO(socket.type) },
	{ "isConnected", 1, INTO(socket.is_connected) },
	{ "laddr", 16, INTO(socket.local) },
	{ "raddr", 16, INTO(socket.remote) },
};

struct reader {
	const struct go_table *table;
	struct go_image *image;
	struct go_layout *layout;
	unsigned int offset_shift; /* Go 1.18 keeps a flag below each offset */
};

static bool is_kind(const struct reader *reader, uint64_t type, uint8_t kind)
{
	return (go_image_u8(reader->image, type + TYPE_KIND) & KIND_MASK) == kind;
}

static bool find_field(const struct reader *reader, uint64_t type, const char *name, size_t length,
		       struct field *out)
{
	uint64_t fields = go_image_u64(reader->image, type + STRUCT_FIELDS);
	uint64_t count = go_image_u64(reader->image, type + STRUCT_FIELDS + 8);

	if (!is_kind(reader, type, KIND_STRUCT) || count > MAX_FIELDS)
		return false;
	for (uint64_t i = 0; i < count; i++) {
		char text[32];

		go_image_read(reader->image, fields + i * sizeof(*out), out, sizeof(*out));
		go_image_counted_text(reader->image, out->name + 1, text, sizeof(text));
		if (strlen(text) == length && !memcmp(text, name, length))
			return true;
	}
	return false;
}

/* The offset counts from the last pointer on the path. */
static bool follow_path(const struct reader *reader, uint64_t type, const char *path,
			struct field *out)
{
	for (uint64_t offset = 0;; path++) {
		size_t length = strcspn(path, ".>");

		if (!find_field(reader, type, path, length, out))
			return false;
		out->offset = offset += out->offset >> reader->offset_shift;
		type = out->type;
		path += length;
		if (!*path)
			return true;
		if (*path == '.')
			continue;
		if (!is_kind(reader, type, KIND_POINTER))
			return false;
		type = go_image_u64(reader->image, type + POINTER_TARGET);
		offset = 0;
	}
}

/* Returns the end of the last field, or 0 unless all have the right size and end within `limit`. */
static size_t take_fields(const struct reader *reader, uint64_t type,
			  const struct wanted_field *wanted, size_t count, size_t limit)
{
	size_t end = 0;

	for (; count--; wanted++) {
		struct field field;

		if (!follow_path(reader, type, wanted->path, &field) ||
		    go_image_u64(reader->image, field.type) != wanted->size ||
		    field.offset > limit - wanted->size)
			return 0;
		memcpy((char *)reader->layout + wanted->into, &(uint16_t){ field.offset },
		       sizeof(uint16_t));
		end = MAX(end, field.offset + wanted->size);
	}
	return end;
}

#define TAKE_FIELDS(reader, type, fields, limit) \
	take_fields(reader, type, fields, ARRAY_SIZE(fields), limit)

/* The struct with a field of this name that the function allocates, or 0. */
static uint64_t find_struct(const struct reader *reader, const char *function, const char *name,
			    struct field *field)
{
	_cleanup_(go_references_deinit) struct go_references references = {};

	go_references_find(reader->table, function, &references);
	vec_for_each(type, &references.addresses)
		if (find_field(reader, *type, name, strlen(name), field))
			return *type;
	return 0;
}

/* runtime.allgs is the one slice that this function appends to: its first and last words are used.
 */
static uint64_t find_all_goroutines(const struct go_table *table)
{
	_cleanup_(go_references_deinit) struct go_references references = {};
	uint64_t found = 0;

	go_references_find(table, "runtime.allgadd", &references);
	vec_for_each(address, &references.addresses) {
		if (!(elf_file_segment_at(go_image_file(table->image), *address)->p_flags & PF_W) ||
		    !go_references_hold(&references, *address + 16))
			continue;
		if (go_references_hold(&references, *address + 8))
			return *address;
		found = *address;
	}
	return found;
}

static void read_reason(struct go_image *image, uint64_t string, char reason[GO_REASON_SIZE])
{
	uint64_t length = go_image_u64(image, string + 8);

	go_image_text(image, go_image_u64(image, string), reason,
		      length < GO_REASON_SIZE ? length + 1 : 1);
}

/* The numbers of the reasons change between versions, but runtime.waitReasonStrings starts alike.
 */
static bool read_reasons(struct go_image *image, struct go_layout *layout)
{
	static const char first[] = "GC assist marking";
	const Elf64_Shdr *data = elf_file_section(go_image_file(image), ".data");
	uint64_t size = data ? MIN(data->sh_size, MAX_SCANNED_BYTES) : 0;

	for (uint64_t offset = 0; offset < size; offset += 8) {
		uint64_t at = data->sh_addr + offset;

		if (go_image_u64(image, at + 24) != strlen(first) || go_image_u64(image, at + 8))
			continue;
		for (size_t i = 0; i < GO_REASON_COUNT; i++)
			read_reason(image, at + 16 * i, layout->reasons[i]);
		if (!strcmp(layout->reasons[1], first))
			return true;
	}
	return false;
}

/* Without these, waits only lack the names of their locks, channels and sockets. */
static void read_optional_parts(const struct reader *reader, uint64_t g)
{
	struct field field;

	if (follow_path(reader, g, "waiting", &field) &&
	    (TAKE_FIELDS(reader, g, waiter_fields, GO_MAX_WAITER_BYTES) ||
	     TAKE_FIELDS(reader, g, wrapped_waiter_fields, GO_MAX_WAITER_BYTES)))
		reader->layout->g_waiting = field.offset;
	TAKE_FIELDS(reader, find_struct(reader, "runtime.makechan", "elemtype", &field),
		    channel_fields, UINT16_MAX);

	uint64_t socket = find_struct(reader, "net.socket", "pfd", &field);

	if (!socket || field.offset ||
	    !TAKE_FIELDS(reader, socket, socket_fields, GO_MAX_SOCKET_BYTES))
		reader->layout->socket = (struct go_socket_layout){};
}

/* Go gives this function the role of a wrapper, so as to hide it. */
static uint8_t find_wrapper_role(const struct go_table *table)
{
	struct go_function function;
	struct go_position position = {};

	if (go_table_find(table, "runtime.deferreturn", &function))
		go_function_position(table, &function, function.address, &position);
	return position.role;
}

struct error *go_layout_read(const struct go_table *table, struct go_layout *out)
{
	struct reader reader = { .table = table, .image = table->image, .layout = out };
	struct field guard = {};
	uint64_t g = find_struct(&reader, "runtime.malg", "stackguard0", &guard);

	*out = (struct go_layout){ .types = table->types,
				   .wrapper_role = find_wrapper_role(table) };
	/* Compiled code has this offset built in, so it shows how offsets are written. */
	reader.offset_shift = guard.offset == 16 << 1;
	if (!g || guard.offset >> reader.offset_shift != 16)
		return error_new("it does not describe runtime.g");
	out->g_bytes = TAKE_FIELDS(&reader, g, goroutine_fields, GO_MAX_G_BYTES);
	if (!out->g_bytes || !TAKE_FIELDS(&reader, g, thread_fields, UINT16_MAX))
		return error_new("its runtime.g or runtime.m has other fields than expected");
	out->all_goroutines = find_all_goroutines(table);
	if (!out->all_goroutines)
		return error_new("runtime.allgs was not found");
	if (!read_reasons(table->image, out))
		return error_new("its reasons for waiting were not found");
	out->thread.tls_offset = go_find_tls_offset(table);
	read_optional_parts(&reader, g);
	return NULL;
}
