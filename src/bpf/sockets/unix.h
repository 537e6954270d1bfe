/* What the hooks mean for a unix stream socket. Bytes arrive in their writer's own system call. */
#pragma once

#include "bpf/sockets/endpoints.h"
#include "bpf/sockets/workers.h"

#define SHUTDOWN_BOTH 3
/* A write is cut into buffers of about this size, and only a long one fills the socket. */
#define UNIX_BUFFER_SIZE 32768

static __always_inline bool unix_has_unread(const struct sock *sock)
{
	return BPF_CORE_READ(sock, sk_receive_queue.qlen);
}

/*
 * The accepted end's keys form a chain, so its writer can know the next one. It has no id while
 * another CPU is adopting it.
 */
static __always_inline __u64 next_key(const struct connection *accepted, __u64 now_ns)
{
	return mix(accepted->turn.key + (accepted->id ?: now_ns)) | 1;
}

/* For a write that may begin a call. A reader on another CPU may have begun its request already. */
static __always_inline __u64 key_of_call(const struct connection *writer,
					 const struct connection *reader, __u64 now_ns)
{
	__u64 key = 0;

	if (reader) {
		key = next_key(reader, now_ns);
		barrier();
		if (reader->phase == PHASE_ASKING && !reader->turn.is_assumed &&
		    reader->turn.key != writer->turn.key)
			key = reader->turn.key;
	}
	return key && key != writer->turn.key ? key : mix(now_ns) | 1;
}

static __always_inline void take_unix_read(struct connection *connection, __u64 address,
					   __u32 bytes, __u64 now_ns, const bool visible)
{
	struct transfer read = {
		.time_ns = now_ns,
		.key = next_key(connection, now_ns),
		.bytes = bytes,
		.drained = !unix_has_unread((const void *)address),
	};

	if (visible)
		take_copying_read(connection, &read, current_target());
	else
		take_spliced_read(connection, &read);
}

/* No hook sees splice() read from a unix socket: it shows at the next write. */
static __always_inline int catch_up_unix_reads(struct connection *connection, __u64 address,
					       __u64 now_ns)
{
	if (connection->arrival_ns && !unix_has_unread((const void *)address))
		take_unix_read(connection, address, 0, now_ns, false);
	return 0;
}

__noinline int take_unix_write(struct connection *connection, __u64 now_ns, __u64 key, __u32 bytes)
{
	if (!connection)
		return 0;

	struct transfer write = {
		.time_ns = now_ns,
		.key = key,
		.bytes = bytes,
		.full = bytes >= UNIX_BUFFER_SIZE,
	};
	struct traced_thread *thread = current_target();

	describe_worker(connection, &write, thread);
	if (connection->outbound)
		client_write(connection, &write);
	else if (server_write(connection, &write))
		put_down_request(thread, now_ns);
	return 0;
}

__noinline int unix_arrived(__u64 address)
{
	const struct sock *sock = (const void *)address;
	const struct traced_thread *thread = current_target();

	if (!thread && !has_unix_sockets)
		return 0;

	__u64 writer_address = (__u64)unix_peer(sock);

	if (!writer_address || !(unix_name(sock) || unix_name((const void *)writer_address)))
		return 0;

	struct connection *reader = connection_of(address, 0, false);
	struct connection *writer =
		connection_of(writer_address, thread ? thread->identity.process_key : 0, true);
	__u64 now_ns = bpf_ktime_get_ns();

	if (reader) {
		take_arrival(reader, now_ns, 0);
		/* A reader on another CPU need not wait for this wake-up. */
		if (!unix_has_unread(sock))
			reader->arrival_ns = 0;
	}
	if (!writer)
		return 0;
	barrier_var(reader);
	if (reader)
		reader->internal = writer->internal = true;
	catch_up_unix_reads(writer, writer_address, now_ns);
	/* Nothing says how old a unix connection is, so any first word may be a greeting. */
	writer->is_new |= !writer->turns;
	return take_unix_write(
		writer, now_ns, key_of_call(writer, reader, now_ns),
		unix_has_unread(sock) ? BPF_CORE_READ(more(sock), sk_receive_queue.prev, len) : 0);
}

/* The peer has closed. No hook saw when, so it is taken to be now. */
__noinline int unix_peer_left(__u64 address)
{
	struct connection *connection = bpf_map_lookup_elem(&connections, &address);
	const struct sock *sock = (const void *)address;

	if (!connection || !is_same_socket(connection, address) ||
	    BPF_CORE_READ(more(sock), sk_shutdown) != SHUTDOWN_BOTH)
		return 0;

	struct ending ending = {
		.time_ns = bpf_ktime_get_ns(),
		.reset = true,
		.undelivered = !unix_has_unread(sock) && connection->turn.full &&
			       BPF_CORE_READ(more(sock), sk_err),
	};

	end_connection(connection, &ending);
	bpf_map_delete_elem(&connections, &address);
	return 0;
}

static __always_inline int unix_read(__u64 address, __u32 bytes)
{
	const struct traced_thread *thread = current_target();

	if (!thread && !has_unix_sockets)
		return 0;

	struct connection *connection =
		connection_of(address, thread ? thread->identity.process_key : 0, false);

	if (connection)
		take_unix_read(connection, address, bytes, bpf_ktime_get_ns(), true);
	return 0;
}
