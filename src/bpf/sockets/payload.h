/*
 * Looks at the first bytes that the current system call moved, to tell the turns that are not
 * requests. The bytes stay in the kernel: only routes.h keeps any.
 */
#pragma once

#include "bpf/sockets/connection.h"
#include "bpf/user_word.h"

#define TLS_CHANGE_CIPHER 20
#define TLS_HANDSHAKE 22
#define TLS_APPLICATION 23
#define TLS_HEADER_SIZE 5
#define TLS_13_OVERHEAD 22
#define TLS_12_FINISHED_SIZE 16
#define HTTP2_MAGIC_SIZE 24
#define MAX_HTTP2_PREFACE_SIZE 70
#define TLS_ALPN 16
#define MAX_TLS_RECORDS 8
#define MAX_TLS_EXTENSIONS 24
#define MAX_RESP_ARGUMENTS 12
#define MAX_HTTP_WORDS 96
#define HTTP2_HEADER_SIZE 9

/* Up to eight characters, as a little-endian load gives them. */
#define CHARACTER(text, i) ((__u64)(__u8)(text "\0\0\0\0\0\0\0")[i] << 8 * (i))
#define WORD(text)                                                                           \
	(CHARACTER(text, 0) | CHARACTER(text, 1) | CHARACTER(text, 2) | CHARACTER(text, 3) | \
	 CHARACTER(text, 4) | CHARACTER(text, 5) | CHARACTER(text, 6) | CHARACTER(text, 7))
#define STARTS_WITH(word, text) (((word) & (~0ULL >> (72 - 8 * sizeof(text)))) == WORD(text))

/* Bytes in the current task's memory. */
struct payload {
	__u64 address, size;
};

static __always_inline __u32 byte_of(__u64 word, int index)
{
	return word >> 8 * index & 0xff;
}

static __always_inline __u32 big_endian_16(__u64 word, int index)
{
	return byte_of(word, index) << 8 | byte_of(word, index + 1);
}

static __always_inline __u64 user_register(int index)
{
	const __u64 *regs = (const void *)bpf_task_pt_regs(bpf_get_current_task_btf());
	__u64 value;

	bpf_probe_read_kernel(&value, sizeof(value), regs + index);
	return value;
}

static __always_inline enum buffer_place buffer_place(void)
{
	__u64 number = (__u32)user_register(ARCH_REG_SYSCALL);

	barrier_var(number);
	return number < MAX_SYSCALLS ? socket_settings.buffer_places[number] : BUFFER_NONE;
}

/* Finds the first of the `bytes` that were moved. The size is 0 if they cannot be seen. */
__noinline int find_payload(struct payload *payload, __u32 bytes)
{
	const int arguments[] = ARCH_SYSCALL_ARG_REGS;
	enum buffer_place place = buffer_place();
	__u64 address = user_register(arguments[1]);

	if (!payload)
		return 0;
	*payload = (struct payload){ address, place == BUFFER_PLAIN ? bytes : 0 };
	if (place == BUFFER_MESSAGE)
		address = user_word(address + 2 * sizeof(__u64));
	if (place == BUFFER_MESSAGE || place == BUFFER_VECTOR)
		bpf_probe_read_user(payload, sizeof(*payload), (const void *)address);
	if (payload->size > bytes)
		payload->size = bytes;
	return 0;
}

/* Notes whether a ClientHello, after its record's header, offers HTTP/1 or HTTP/2. */
__noinline int read_client_hello(struct connection *connection, __u64 at, __u64 end)
{
	if (!connection)
		return 0;
	/* The type, length, version and random; then the session, ciphers and compressions. */
	at += 38;
	at += 1 + byte_of(user_word(at), 0);
	at += 2 + big_endian_16(user_word(at), 0);
	at += 1 + byte_of(user_word(at), 0) + 2;
#pragma nounroll
	for (int i = 0; i < MAX_TLS_EXTENSIONS && at < end; i++) {
		__u64 extension = user_word(at);

		if (big_endian_16(extension, 0) == TLS_ALPN) {
			__u64 first = user_word(at + 6);

			connection->offered_http2 =
				STARTS_WITH(first, "\2h2") || STARTS_WITH(first, "\10grpc");
			if (connection->offered_http2 || STARTS_WITH(first, "\10http/1"))
				connection->protocol = PROTOCOL_HTTP;
			break;
		}
		at += 4 + big_endian_16(extension, 2);
	}
	return 0;
}

/* Takes the header of one of the client's records. Its version is 1.3 if Finished looks like data.
 */
__noinline int take_tls_record(struct connection *connection, __u64 header)
{
	if (!connection)
		return 0;

	__u32 type = byte_of(header, 0), size = big_endian_16(header, 3);
	/* With SHA-256 or SHA-384. A client's certificate comes before it. */
	bool is_finished_13 = size == 53 || size == 69;

	connection->tls_record_left = TLS_HEADER_SIZE + size;
	if (connection->tls != TLS_FINISHED)
		connection->tls_overhead = type == TLS_APPLICATION
						   ? TLS_13_OVERHEAD
						   : TLS_HEADER_SIZE + size - TLS_12_FINISHED_SIZE;
	/* No HTTP/1 request of a client that knows HTTP/2 is as short as that one's preface. */
	else if (connection->offered_http2 && type == TLS_APPLICATION &&
		 size + TLS_HEADER_SIZE - connection->tls_overhead - HTTP2_MAGIC_SIZE <=
			 MAX_HTTP2_PREFACE_SIZE - HTTP2_MAGIC_SIZE)
		connection->not_requests = TURN_HTTP2;
	if (connection->tls == TLS_FINISHED || byte_of(header, 1) != 3)
		connection->tls = TLS_DATA;
	else if (type == TLS_APPLICATION)
		connection->tls = is_finished_13 ? TLS_FINISHED : TLS_13_FINISHING;
	else if (type == TLS_CHANGE_CIPHER)
		connection->tls = TLS_CHANGED_CIPHER;
	else if (connection->tls == TLS_CHANGED_CIPHER)
		/* After a HelloRetryRequest it is a second hello, which is far longer. */
		connection->tls = size <= 96 ? TLS_FINISHED : TLS_HELLO;
	return 0;
}

/* Follows the client's records through one read, until the first that holds a request. */
__noinline int follow_tls_handshake(struct connection *connection, __u32 bytes)
{
	struct payload payload = {};
	__u64 offset = 0;

	if (!connection)
		return 0;
	find_payload(&payload, bytes);
	if (connection->turns <= 1 && connection->tls == TLS_HELLO)
		read_client_hello(connection,
				  payload.address +
					  (connection->tls_record_left ? 0 : TLS_HEADER_SIZE),
				  payload.address + payload.size);
	for (int i = 0; i < MAX_TLS_RECORDS && connection->tls != TLS_DATA; i++) {
		offset += connection->tls_record_left;
		if (offset >= bytes) {
			connection->tls_record_left = offset - bytes;
			return 0;
		}
		if (offset + TLS_HEADER_SIZE > payload.size)
			break;
		take_tls_record(connection, user_word(payload.address + offset));
	}
	connection->tls = TLS_DATA;
	return 0;
}

/* The number in "*3\r\n" or "$12\r\n", above the eight bits that hold the size of that line. */
__noinline int resp_line(__u64 address)
{
	__u64 word = user_word(address);
	__u32 number = 0;

	for (int i = 1; i < 7; i++) {
		if (byte_of(word, i) == '\r')
			return number << 8 | (i + 2);
		number = number * 10 + (byte_of(word, i) & 0xf);
	}
	return 0;
}

/* Whether a second command of the Redis protocol follows the first. */
__noinline int holds_more_commands(__u64 at, __u64 end)
{
	__u32 line = resp_line(at), arguments = line >> 8;

	at += line & 0xff;
	for (__u32 i = 0; i < MAX_RESP_ARGUMENTS && line && at < end; i++) {
		if (i == arguments)
			return byte_of(user_word(at), 0) == '*';
		line = resp_line(at);
		at += (line & 0xff) + (line >> 8) + 2;
	}
	return false;
}

__noinline int has_blank_line(__u64 word)
{
	for (int i = 0; i <= 4; i++)
		if ((__u32)(word >> 8 * i) == WORD("\r\n\r\n"))
			return true;
	return false;
}

/* Whether more follows the head of a GET, which has no body. */
__noinline int holds_more_requests(__u64 at, __u64 end)
{
#pragma nounroll
	for (int i = 0; i < MAX_HTTP_WORDS && at + 16 < end; i++, at += 5)
		if (has_blank_line(user_word(at)))
			return true;
	return false;
}

__noinline int is_http_method(__u64 word)
{
	return STARTS_WITH(word, "GET /") || STARTS_WITH(word, "POST /") ||
	       STARTS_WITH(word, "PUT /") || STARTS_WITH(word, "HEAD /") ||
	       STARTS_WITH(word, "PATCH /") || STARTS_WITH(word, "DELETE /") ||
	       STARTS_WITH(word, "OPTIONS ");
}

/* Of a connection that is older than the recording: a frame that only these protocols have. */
static __always_inline enum turn_outcome recognise_frame(const __u64 head[2], __u32 bytes)
{
	bool is_headers = !byte_of(head[0], 0) && byte_of(head[0], 3) == 1 &&
			  (byte_of(head[0], 4) & 0xd6) == 4 && byte_of(head[1], 0) & 1 &&
			  big_endian_16(head[0], 1) &&
			  (bytes == HTTP2_HEADER_SIZE ||
			   big_endian_16(head[0], 1) + HTTP2_HEADER_SIZE <= bytes);
	bool is_websocket = (head[0] & 0x80b4) == 0x8080 && head[0] & 3 &&
			    bytes == 6 + (byte_of(head[0], 1) & 0x7f);
	bool is_standby_status = STARTS_WITH(head[0], "d\0\0\0\46r");

	return is_headers ? TURN_HTTP2 : is_websocket || is_standby_status ? TURN_STREAM : 0;
}

static __always_inline bool is_fastcgi_begin(__u64 head)
{
	return STARTS_WITH(head, "\1\1") && big_endian_16(head, 4) == 8;
}

/* What the start of one of a connection's first turns says about all of them. */
__noinline int recognise_protocol(struct connection *connection, __u32 bytes)
{
	struct payload payload = {};
	__u64 head[2];

	find_payload(&payload, bytes);
	if (!connection || payload.size < 4)
		return 0;
	bpf_probe_read_user(head, sizeof(head), (const void *)payload.address);

	bool at_login = connection->protocol == PROTOCOL_POSTGRES_LOGIN;

	if (at_login)
		connection->protocol = PROTOCOL_UNKNOWN;
	if (is_http_method(head[0])) {
		connection->protocol = PROTOCOL_HTTP;
		if (STARTS_WITH(head[0], "GET ") &&
		    holds_more_requests(payload.address, payload.address + payload.size))
			connection->not_requests = TURN_PIPELINED;
	} else if (STARTS_WITH(head[0], "\26\3") && byte_of(head[0], 2) <= 3) {
		connection->tls = TLS_HELLO;
	} else if (STARTS_WITH(head[0], "\27\3\3")) {
		connection->tls = TLS_DATA;
	} else if (STARTS_WITH(head[0], "PRI * HT")) {
		connection->not_requests = TURN_HTTP2;
	} else if (is_fastcgi_begin(head[0])) {
		connection->protocol = PROTOCOL_FASTCGI;
	} else if (byte_of(head[0], 0) == '*' && byte_of(head[0], 1) - '1' < 9) {
		connection->protocol = PROTOCOL_RESP;
	} else if ((at_login && byte_of(head[0], 0) == 'p') ||
		   (STARTS_WITH(head[0], "\0\0") && big_endian_16(head[0], 2) == bytes &&
		    (big_endian_16(head[0], 4) == 3 || big_endian_16(head[0], 4) == 1234))) {
		connection->protocol = PROTOCOL_POSTGRES_LOGIN;
	} else if (!connection->is_new && !connection->not_requests) {
		connection->not_requests = recognise_frame(head, bytes);
	}
	return 0;
}

/* Redis clients send batches, and some turn a connection into a stream, at any time. */
__noinline int inspect_commands(struct connection *connection, __u32 bytes)
{
	struct payload payload = {};
	__u64 head[2];

	find_payload(&payload, bytes);
	if (!connection || !payload.size)
		return 0;
	bpf_probe_read_user(head, sizeof(head), (const void *)payload.address);

	__u64 name = head[1] | WORD("        ");

	if (name == WORD("replconf") || name == WORD("subscrib") || STARTS_WITH(name, "monitor"))
		connection->not_requests = TURN_STREAM;
	else if (holds_more_commands(payload.address, payload.address + payload.size))
		connection->turn.not_request = TURN_PIPELINED;
	else
		connection->single_size = bytes;
	return 0;
}

/* The status of the HTTP/1 reply that the current write begins, as three characters; or 0. */
__noinline int http_status(__u32 bytes)
{
	struct payload payload = {};
	__u64 head[2];

	find_payload(&payload, bytes);
	if (payload.size < 12)
		return 0;
	bpf_probe_read_user(head, sizeof(head), (const void *)payload.address);
	return STARTS_WITH(head[0], "HTTP/1.") ? head[1] >> 8 & 0xffffff : 0;
}

/* What a record holds besides its data: in TLS 1.3, and in 1.2 with GCM or with ChaCha20. */
static __always_inline bool is_tls_record_of(__u64 bytes, __u32 data_size)
{
	return bytes == data_size + 22 || bytes == data_size + 29 || bytes == data_size + 21;
}
