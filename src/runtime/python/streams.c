/* The attributes are those of Lib/asyncio's streams.py, selector_events.py and sslproto.py. */
#include "runtime/python/streams.h"

#include <stdio.h>

enum {
	INT_FIRST_DIGIT = 24,
	TRANSPORT_EXTRA = 16, /* the first of its __slots__ */
};

/* An address is a path, or a tuple that starts with a host and a port. Returns whether the latter.
 */
static bool describe(struct python_heap *heap, uint64_t address, char *out, size_t size)
{
	bool has_port = object_kind(heap, address) == OBJECT_TUPLE;
	uint64_t name = has_port ? object_field(heap, address, heap->offsets.tuple_items) : address;
	_cleanup_free_ char *text =
		object_kind(heap, name) == OBJECT_NAME
			? string_read(&heap->process->layout.python, heap->process->pid, name)
			: NULL;

	snprintf(out, size, "%s", text ?: "");
	if (text && has_port) {
		uint64_t port = object_field(heap, address, heap->offsets.tuple_items + 8);

		snprintf(out, size, strchr(text, ':') ? "[%s]:%u" : "%s:%u", text,
			 (uint16_t)object_field(heap, port, INT_FIRST_DIGIT));
	}
	return has_port;
}

bool stream_find_socket(struct python_heap *heap, uint64_t stream, struct stream_socket *out)
{
	uint64_t transport = instance_attribute(heap, stream, "_transport");
	uint64_t tls = instance_attribute(heap, transport, "_ssl_protocol");

	if (tls)
		transport = instance_attribute(heap, tls, "_transport");

	uint64_t server = instance_attribute(heap, transport, "_server");
	uint64_t extra = object_field(heap, transport, TRANSPORT_EXTRA);

	/* The transports of pipes have no such attribute. */
	if (!server || object_kind(heap, extra) != OBJECT_DICT)
		return false;
	out->end = object_kind(heap, server) == OBJECT_NONE ? SOCKET_END_OUTBOUND
							    : SOCKET_END_ACCEPTED;
	describe(heap, dict_find(heap, extra, "peername"), out->peer, sizeof(out->peer));
	out->type =
		describe(heap, dict_find(heap, extra, "sockname"), out->local, sizeof(out->local))
			? TASK_AWAITS_TCP
			: TASK_AWAITS_UNIX;
	return true;
}
