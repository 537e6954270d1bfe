/* Which sockets are the target's: the addresses that it serves, and the state of each connection.
 */
#pragma once

#include <bpf/bpf_endian.h>

#include "bpf/sockets/endings.h"
#include "bpf/sockets/kernel_sockets.h"
#include "bpf/target.h"

#define LOCAL_CLIENTS 4096

enum address_choice {
	ADDRESS_OWN,
	ADDRESS_WILDCARD, /* that of a listener on every address, at our port */
	ADDRESS_PEER,
};

/*
 * The local ports that a service or a connection of the target has had, and whether any was a unix
 * socket. They spare most bystanders every lookup. Two CPUs could not set bits of one byte safely.
 */
bool used_ports[1 << 16];
bool has_unix_sockets;
/* The first sequence numbers of the target's latest connections, which survive address translation.
 */
__u32 local_clients[LOCAL_CLIENTS];
static const struct connection blank_connection;

static __always_inline void read_inet_address(struct endpoint *endpoint, const struct sock *sock,
					      enum address_choice choice)
{
	const struct sock_common *common = &sock->__sk_common;
	bool of_peer = choice == ADDRESS_PEER;

	endpoint->port = of_peer ? bpf_ntohs(BPF_CORE_READ(common, skc_dport))
				 : BPF_CORE_READ(common, skc_num);
	if (choice == ADDRESS_WILDCARD)
		return;
	if (endpoint->family == AF_INET && of_peer)
		bpf_core_read(endpoint->address, 4, &common->skc_daddr);
	else if (endpoint->family == AF_INET)
		bpf_core_read(endpoint->address, 4, &common->skc_rcv_saddr);
	else if (bpf_core_field_exists(common->skc_v6_daddr) && of_peer)
		bpf_core_read(endpoint->address, 16, &common->skc_v6_daddr);
	else if (bpf_core_field_exists(common->skc_v6_daddr))
		bpf_core_read(endpoint->address, 16, &common->skc_v6_rcv_saddr);
}

/* An accepted socket shares its listener's name. */
static __always_inline void read_unix_name(struct endpoint *endpoint, const struct sock *sock,
					   enum address_choice choice)
{
	const struct unix_address *name =
		unix_name(choice == ADDRESS_PEER ? unix_peer(sock) : sock);
	__u64 size = BPF_CORE_READ(name, len) - sizeof(endpoint->family);

	barrier_var(size);
	if (size <= UNIX_PATH_SIZE &&
	    !bpf_core_read(endpoint->address, size, &name->name[0].sun_path))
		endpoint->path_size = size;
}

/* An endpoint and its id. */
struct named_endpoint {
	__u64 id;
	struct endpoint endpoint;
};

__noinline int describe_endpoint(struct named_endpoint *out, __u64 address, __u32 choice)
{
	const struct sock *sock = (const void *)address;

	if (!out)
		return 0;

	struct endpoint *endpoint = &out->endpoint;
	const __u32 *words = (const void *)endpoint->address;

	__builtin_memset(out, 0, sizeof(*out));
	endpoint->family = BPF_CORE_READ(sock, __sk_common.skc_family);
	if (endpoint->family == AF_UNIX) {
		read_unix_name(endpoint, sock, choice);
	} else {
		read_inet_address(endpoint, sock, choice);
		endpoint->net_namespace =
			BPF_CORE_READ(more(sock), __sk_common.skc_net.net, ns.inum);
	}

	__u64 id = (__u64)endpoint->net_namespace << 32 | endpoint->family << 16 | endpoint->port;

	/* Two containers may each have a socket of one path. */
	if (endpoint->family == AF_UNIX && choice != ADDRESS_PEER)
		id ^= mix((__u64)unix_name(sock));
	for (__u32 i = 0; i < 4; i++)
		id = (id ^ id >> 29 ^ words[i]) * 0x9e3779b97f4a7c15ULL;
	if (endpoint->family == AF_UNIX)
		for (__u32 i = 4; i < UNIX_PATH_SIZE / sizeof(*words); i++)
			id = (id ^ id >> 29 ^ words[i]) * 0x9e3779b97f4a7c15ULL;
	out->id = id | 1;
	return 0;
}

/*
 * Gives the service that a socket listens for or was accepted from, or 0. With `process`, which
 * holds the socket, one that is unknown is added.
 */
__noinline int find_service(__u64 *id, __u64 address, __u64 process)
{
	const struct sock *sock = (const void *)address;
	/* A unix socket has no ports, and a listener no peer's. */
	bool is_tcp_connection = BPF_CORE_READ(sock, __sk_common.skc_family) != AF_UNIX &&
				 BPF_CORE_READ(sock, __sk_common.skc_dport);
	struct named_endpoint named = {};

	if (!id)
		return 0;
	if (is_tcp_connection) {
		describe_endpoint(&named, address, ADDRESS_WILDCARD);
		*id = named.id;
		if (bpf_map_lookup_elem(&services, &named.id))
			return 0;
	}
	describe_endpoint(&named, address, ADDRESS_OWN);
	*id = named.id;
	if (bpf_map_lookup_elem(&services, &named.id))
		return 0;
	*id = process ? named.id : 0;
	if (!process)
		return 0;
	named.endpoint.holder = process;
	bpf_map_update_elem(&services, &named.id, &named.endpoint, BPF_NOEXIST);
	used_ports[named.endpoint.port] = true;
	if (named.endpoint.family == AF_UNIX)
		has_unix_sockets = true;
	return 0;
}

__noinline int find_peer(__u64 *id, __u64 address)
{
	const struct sock *sock = (const void *)address;
	struct named_endpoint named = {};

	if (!id)
		return 0;
	describe_endpoint(&named, address, ADDRESS_PEER);
	if (named.endpoint.family == AF_UNIX)
		named.endpoint.peer_pid = pid_number((__u64)BPF_CORE_READ(sock, sk_peer_pid));
	*id = named.id += 2 * (__u64)named.endpoint.peer_pid;
	if (!bpf_map_lookup_elem(&peers, &named.id))
		bpf_map_update_elem(&peers, &named.id, &named.endpoint, BPF_NOEXIST);
	return 0;
}

/* The inode number of the client's end, or 0 once that is closed. */
__noinline int unix_generation(__u64 address, bool outbound)
{
	const struct sock *sock = (const void *)address;

	return BPF_CORE_READ(more(outbound ? sock : unix_peer(sock)), sk_socket, file, f_inode,
			     i_ino);
}

/* Whether the connection's socket is still the one at that address. */
__noinline int is_same_socket(const struct connection *connection, __u64 address)
{
	const struct sock *sock = (const void *)address;

	if (!connection)
		return false;
	if (!connection->is_unix)
		return !connection->generation ||
		       connection->generation ==
			       BPF_CORE_READ(more(sock), __sk_common.skc_portpair);
	/* A client that is not accepted yet has a peer with no inode too, but it has no name. */
	if (!connection->outbound && !unix_name(sock))
		return false;

	__u32 generation = unix_generation(address, connection->outbound);

	return generation == connection->generation || (!generation && !connection->outbound);
}

/* For a socket whose close we did not see. It is taken to have closed at its last event. */
__noinline int forget_connection(__u64 address)
{
	struct connection *connection = bpf_map_lookup_elem(&connections, &address);

	if (!connection)
		return 0;

	struct ending ending = {
		.time_ns = connection->last_arrival_ns > connection->turn.last_ns
				   ? connection->last_arrival_ns
				   : connection->turn.last_ns,
	};

	end_connection(connection, &ending);
	bpf_map_delete_elem(&connections, &address);
	return 0;
}

/* An accepted TCP socket is a clone of its listener, and keeps that one's backlog. */
static __always_inline bool looks_accepted(const struct sock *sock, bool is_unix)
{
	if (is_unix)
		return unix_name(sock) && !unix_name(unix_peer(sock));
	return BPF_CORE_READ(sock, sk_max_ack_backlog);
}

static __always_inline void begin_tcp(struct connection *connection, const struct sock *sock)
{
	const struct tcp_sock *tcp = (const void *)sock;
	__u32 read_seq = BPF_CORE_READ(tcp, copied_seq);
	__u32 first_seq = BPF_CORE_READ(tcp, rcv_nxt) - BPF_CORE_READ(tcp, bytes_received);

	connection->generation = BPF_CORE_READ(more(sock), __sk_common.skc_portpair);
	used_ports[BPF_CORE_READ(sock, __sk_common.skc_num)] = true;
	connection->read_seq = read_seq;
	connection->write_seq = BPF_CORE_READ(tcp, write_seq);
	connection->retransmits = BPF_CORE_READ(tcp, total_retrans);
	connection->is_new = read_seq == first_seq;
	connection->greeted = connection->is_new && BPF_CORE_READ(tcp, bytes_sent);
	connection->internal =
		!connection->outbound && local_clients[first_seq % LOCAL_CLIENTS] == first_seq;
}

/*
 * Starts to keep the state of a socket, if it is of a known service. With `process`, a thread of
 * the target is using it, so it may also be of a new service, or with `may_call` an outbound one.
 */
__noinline int adopt_socket(__u64 address, __u64 process, bool may_call)
{
	const struct sock *sock = (const void *)address;
	bool is_unix = BPF_CORE_READ(sock, __sk_common.skc_family) == AF_UNIX;
	__u16 port = BPF_CORE_READ(sock, __sk_common.skc_num);
	bool is_ours = process && looks_accepted(sock, is_unix);
	__u64 endpoint = 0;

	if (is_unix ? !!unix_name(sock) : is_ours || used_ports[port])
		find_service(&endpoint, address, is_ours ? process : 0);

	bool outbound = !endpoint;

	/* Neither end of a socketpair() has a name, and neither serves the other. */
	if (outbound && (!process || !may_call || (is_unix && !unix_name(unix_peer(sock)))))
		return 0;
	if (outbound)
		find_peer(&endpoint, address);
	bpf_map_update_elem(&connections, &address, &blank_connection, BPF_NOEXIST);

	struct connection *connection = bpf_map_lookup_elem(&connections, &address);

	if (!connection) {
		count_socket_loss(SOCKET_LOSS_CONNECTION, 0);
		return 0;
	}

	volatile struct recorder_control *control = recorder_control();

	if (control && !control->has_connections)
		control->has_connections = true;
	connection->endpoint = endpoint;
	/* A unix socket's reader and its writer may both be here, or one may be using it already.
	 */
	if (!is_unix || !connection->id)
		connection->id = mix(address ^ bpf_ktime_get_ns());
	connection->outbound = outbound;
	if (is_unix) {
		__u32 generation = unix_generation(address, outbound);

		has_unix_sockets = true;
		connection->is_unix = true;
		connection->generation = generation;
		__sync_fetch_and_add(&socket_control.unix_connections, 1);
	} else {
		connection->is_unix = false;
		begin_tcp(connection, sock);
	}
	return 0;
}

/* The socket's state, or NULL if it is none of ours. The arguments are adopt_socket()'s. */
static __always_inline struct connection *connection_of(__u64 address, __u64 process, bool may_call)
{
	struct connection *connection = bpf_map_lookup_elem(&connections, &address);

	if (connection && is_same_socket(connection, address))
		return connection;
	if (connection)
		forget_connection(address);
	adopt_socket(address, process, may_call);
	return bpf_map_lookup_elem(&connections, &address);
}
