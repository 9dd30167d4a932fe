#include "observer/worker/connections.h"

#include <string.h>

#include "common/alert.h"
#include "common/cleanup.h"
#include "common/client_hello.h"
#include "observer/worker/texts.h"
#include "policy/request.h"

static const char *const protocol_names[] = {
	[PROTOCOL_TCP] = "tcp",
	[PROTOCOL_UDP] = "udp",
	[PROTOCOL_UNIX] = "unix",
};

static const enum direction directions[] = {
	[CHUNK_SENT] = DIRECTION_SENT,
	[CHUNK_RECEIVED] = DIRECTION_RECEIVED,
};

struct dialled {
	struct entry by_conn;
	/* The kernel's latest word. If its first was lost, this has only a header until the last. */
	struct connection_event kernel;

	bool has_peer;
	struct address address;
	uint16_t port;
	bool is_relayed;
	bool stays_in_jail;
	struct strings names;

	/* Plain HTTP. */
	struct connection *plain;
	uint64_t plain_offsets[2];

	struct buffer hello;
	bool hello_is_read;
	char *sni;
	/* Without a gate: how far the socket had sent when the probes came, and how much of that is hello. */
	uint64_t sent_unprobed;
	uint64_t hello_size;
	struct connection *secure;
	uint64_t secure_offsets[2];
};

static void take_announcement(const struct connections *connections, struct dialled *dialled)
{
	for (size_t age = 1; age <= connections->announced && age <= ANNOUNCEMENTS_MAX; age++) {
		const struct announcement *word =
		        &connections->announcements[(connections->announced - age) % ANNOUNCEMENTS_MAX];

		if (word->conn != dialled->by_conn.key)
			continue;
		dialled->has_peer = true;
		dialled->address = word->address;
		dialled->port = word->port;
		dialled->is_relayed = word->relayed;
		dialled->stays_in_jail = word->stays_in_jail;
		for (size_t i = 0; i < word->names.count; i++)
			strings_add(&dialled->names, word->names.items[i]);
		return;
	}
}

void connections_announce(struct connections *connections, const struct worker_message *message)
{
	struct announcement *word = &connections->announcements[connections->announced++ % ANNOUNCEMENTS_MAX];
	struct cursor texts = CURSOR_OVER(message->texts, sizeof(message->texts));

	strings_free(&word->names);
	*word = (struct announcement){ .conn = message->conn,
		                       .port = message->port,
		                       .relayed = message->relayed,
		                       .stays_in_jail = message->stays_in_jail };
	memcpy(word->address.bytes, message->address, sizeof(message->address));
	for (const char *name; *(name = cursor_text(&texts));) {
		strings_add(&word->names, name);
		host_name_blot(connections->output->record.redactor,
		               word->names.items[word->names.count - 1]);
	}
	/* A connect that had waited too long went on without us. */
	struct dialled *dialled = table_find(&connections->open, message->conn);
	if (dialled && dialled->names.count == 0)
		take_announcement(connections, dialled);
}

static struct dialled *find_or_add(struct connections *connections, uint64_t conn,
                                   const struct event_header *header)
{
	struct dialled *dialled = table_find(&connections->open, conn);

	if (dialled)
		return dialled;
	dialled = table_add_new(&connections->open, conn, sizeof(*dialled));
	dialled->kernel.header = *header;
	dialled->kernel.started_ns = header->time_ns;
	dialled->hello = BUFFER_UP_TO(2 * (size_t)HELLO_CAPTURE_MAX);
	take_announcement(connections, dialled);
	return dialled;
}

static struct dialled *describe(struct connections *connections, const struct connection_event *event)
{
	struct dialled *dialled = find_or_add(connections, event->conn, &event->header);

	dialled->kernel = *event;
	if (dialled->has_peer || !read_inet_address(&event->peer, &dialled->address, &dialled->port))
		return dialled;
	/* Without the gate's word this could be its relay, and the gate's own event has the real peer. */
	dialled->has_peer = !connections->has_gate || event->protocol != PROTOCOL_TCP ||
	                    address_kind(&dialled->address) != ADDRESS_LOOPBACK;
	return dialled;
}

void connections_open(struct connections *connections, const struct connection_event *event)
{
	struct dialled *dialled = describe(connections, event);

	if (event->was_open)
		dialled->sent_unprobed = event->bytes[CHUNK_SENT];
}

/* Behind a proxy the port is the proxy's, and the host's is taken to be the usual one. */
static bool is_brokered(const struct policy *policy, const struct dialled *dialled, bool is_tls)
{
	const char *name = is_tls ? dialled->sni : dialled->names.count == 1 ? dialled->names.items[0] : NULL;
	const struct rule *proxy = policy_find(policy, KEY_PROXY);
	bool is_tunnel = is_tls && proxy && proxy->host->port == dialled->port;

	return dialled->is_relayed && name &&
	       policy_find_brokered(policy, name, is_tunnel ? HTTPS_PORT : dialled->port);
}

static struct connection *open_decoder(const struct connections *connections, const struct dialled *dialled,
                                       const struct process_identity *process, bool is_tls)
{
	char comm[COMM_SIZE + 1] = { 0 }, address[INET6_ADDRSTRLEN];

	memcpy(comm, process->comm, COMM_SIZE);
	address_format(&dialled->address, address);
	const struct decode_origin origin = {
		.conn = dialled->by_conn.key,
		.process = { (int32_t)process->pid, start_ticks(process) },
		.comm = comm,
		.source = is_tls ? "uprobe" : "kernel",
		.tls = is_tls,
		.stays_in_jail = dialled->stays_in_jail,
		.is_muted = is_brokered(connections->policy, dialled, is_tls),
		.sni = is_tls ? dialled->sni : NULL,
		.host = dialled->names.count ? dialled->names.items[0]
		        : dialled->has_peer  ? address
		                             : NULL,
	};
	return connection_open(connections->decoder, &origin);
}

static void read_hello(const struct redactor *redactor, struct dialled *dialled,
                       const struct chunk_event *chunk)
{
	char name[SERVER_NAME_SIZE];

	dialled->kernel.content = CONTENT_TLS;
	if (dialled->hello_is_read || chunk->offset != dialled->hello.length)
		return;
	buffer_append(&dialled->hello, chunk + 1, chunk->length);
	int r = client_hello_parse(buffer_text(&dialled->hello), dialled->hello.length, name);
	if (r == -EAGAIN)
		return;
	if (r >= 0 && name[0]) {
		host_name_blot(redactor, name);
		dialled->sni = must_strdup(name);
	}
	dialled->hello_size = r > 0 ? (uint64_t)r : 0;
	dialled->hello_is_read = true;
	buffer_free(&dialled->hello);
}

/* Brings a plain stream up to `offset`, saying what is missing. */
static void skip_plain_to(struct connections *connections, struct dialled *dialled,
                          const struct event_header *header, enum chunk_direction direction, uint64_t offset)
{
	uint64_t *reached = &dialled->plain_offsets[direction];

	if (!dialled->plain)
		dialled->plain = open_decoder(connections, dialled, &header->process, false);
	if (offset <= *reached)
		return;
	connection_gap(dialled->plain, directions[direction], offset - *reached,
	               output_time_us(connections->output, header->time_ns));
	*reached = offset;
}

void connections_feed(struct connections *connections, const struct chunk_event *chunk)
{
	struct dialled *dialled = find_or_add(connections, chunk->conn, &chunk->header);

	if (chunk->flags == CONTENT_TLS) {
		if (chunk->header.time_ns <
		    tls_capture_probed_ns(connections->tls, (pid_t)chunk->header.process.pid))
			dialled->sent_unprobed += chunk->length;
		read_hello(connections->output->record.redactor, dialled, chunk);
		return;
	}
	skip_plain_to(connections, dialled, &chunk->header, chunk->direction, chunk->offset);
	if (chunk->offset != dialled->plain_offsets[chunk->direction])
		return;
	dialled->plain_offsets[chunk->direction] += chunk->length;
	connection_feed(dialled->plain, directions[chunk->direction], chunk + 1, chunk->length,
	                output_time_us(connections->output, chunk->header.time_ns));
}

const char *connections_sni(const struct connections *connections, uint64_t conn)
{
	const struct dialled *dialled = table_find(&connections->open, conn);

	return dialled ? dialled->sni : NULL;
}

static uint64_t unprobed_bytes(const struct dialled *dialled)
{
	return dialled->sent_unprobed > dialled->hello_size ? dialled->sent_unprobed - dialled->hello_size
	                                                    : 0;
}

static void put_peer(struct json_writer *event, const struct dialled *dialled)
{
	if (!dialled->has_peer)
		return;
	event_put_address(event, "addr", &dialled->address);
	json_put_int(event, "port", dialled->port);
}

static struct json_writer begin_tls_event(const struct connections *connections,
                                          const struct dialled *dialled, const struct event_header *header,
                                          const char *stack, bool decoded)
{
	struct json_writer event =
	        output_begin(connections->output, header, "tls", decoded ? "uprobe" : "kernel");

	event_put_conn(&event, dialled->by_conn.key);
	if (dialled->sni)
		json_put_string(&event, "host", dialled->sni);
	put_peer(&event, dialled);
	if (stack)
		json_put_string(&event, "stack", stack);
	json_put_bool(&event, "decoded", decoded);
	if (unprobed_bytes(dialled))
		json_put_int(&event, "unprobed_bytes", (int64_t)unprobed_bytes(dialled));
	return event;
}

static void record_lost_plaintext(const struct connections *connections, const struct event_header *header,
                                  uint64_t conn, const char *reason, uint64_t bytes)
{
	struct json_writer gap = output_begin(connections->output, header, "gap", "uprobe");

	json_put_string(&gap, "what", "plaintext");
	json_put_string(&gap, "reason", reason);
	json_put_int(&gap, "bytes", (int64_t)bytes);
	if (conn)
		event_put_conn(&gap, conn);
	output_event(connections->output, &gap);
}

void connections_feed_tls(void *context, const struct tls_piece *piece)
{
	struct connections *connections = context;
	struct dialled *dialled = table_find(&connections->open, piece->conn);
	int64_t time_us = output_time_us(connections->output, piece->header->time_ns);

	if (!piece->conn)
		record_lost_plaintext(connections, piece->header, 0,
		                      "a TLS session was never seen to use a socket", piece->length);
	/* A socket that the run accepted. What a server in the jail is told is not the agent's traffic. */
	if (!dialled)
		return;
	if (!dialled->secure) {
		struct json_writer event =
		        begin_tls_event(connections, dialled, piece->header, piece->stack, true);

		json_put_string(&event, "binding", piece->binding);
		json_put_bool(&event, "late", dialled->kernel.started_ns < piece->whole_since_ns);
		output_event(connections->output, &event);
		dialled->secure = open_decoder(connections, dialled, &piece->header->process, true);
	}
	dialled->secure_offsets[piece->direction] += piece->length;
	if (piece->bytes)
		connection_feed(dialled->secure, directions[piece->direction], piece->bytes, piece->length,
		                time_us);
	else
		connection_gap(dialled->secure, directions[piece->direction], piece->length, time_us);
}

/* Only the kernel's totals show a loss at the very end. */
static void finish_tls(struct connections *connections, struct dialled *dialled, int64_t time_us)
{
	const struct connection_event *kernel = &dialled->kernel;
	struct tls_explanation why = tls_capture_explain(connections->tls, (pid_t)kernel->header.process.pid,
	                                                 dialled->by_conn.key);

	tls_capture_closed(connections->tls, dialled->by_conn.key);
	if (dialled->secure) {
		for (size_t i = 0; i < COUNT_OF(directions); i++)
			if (kernel->plaintext[i] > dialled->secure_offsets[i])
				connection_gap(dialled->secure, directions[i],
				               kernel->plaintext[i] - dialled->secure_offsets[i], time_us);
		connection_close(dialled->secure, time_us);
	} else if (kernel->content == CONTENT_TLS && !connections->is_metadata_only) {
		struct json_writer event =
		        begin_tls_event(connections, dialled, &kernel->header, why.stack, false);
		uint64_t lost = kernel->plaintext[CHUNK_SENT] + kernel->plaintext[CHUNK_RECEIVED];

		if (unprobed_bytes(dialled) && !kernel->was_open)
			why.reason = "the probes came too late";
		json_put_string(&event, "reason", lost ? "all of its plaintext was lost" : why.reason);
		output_event(connections->output, &event);
		if (lost)
			record_lost_plaintext(connections, &kernel->header, dialled->by_conn.key,
			                      "the ring was full", lost);
	}
}

static void put_ends(struct json_writer *event, const struct dialled *dialled)
{
	const struct connection_event *kernel = &dialled->kernel;
	struct address local;

	if (kernel->protocol == PROTOCOL_UNIX) {
		AUTO_FREE char *path = read_unix_address(&kernel->peer);

		json_put_string(event, "path", path);
		return;
	}
	if (dialled->sni)
		json_put_string(event, "host", dialled->sni);
	else
		event_put_names(event, &dialled->names);
	put_peer(event, dialled);
	if (dialled->is_relayed)
		json_put_bool(event, "relayed", true);
	if (kernel->local_port) {
		memcpy(local.bytes, kernel->local_address, sizeof(local.bytes));
		event_put_address(event, "local_addr", &local);
		json_put_int(event, "local_port", kernel->local_port);
	}
}

static void record_connection(const struct connections *connections, const struct dialled *dialled)
{
	const struct connection_event *kernel = &dialled->kernel;
	struct json_writer event = output_begin(connections->output, &kernel->header, "connect", "kernel");

	event_put_conn(&event, dialled->by_conn.key);
	json_put_string(&event, "proto", protocol_names[kernel->protocol % COUNT_OF(protocol_names)]);
	put_ends(&event, dialled);
	if (kernel->error)
		json_put_string(&event, "error", strerror((int)kernel->error));
	if (kernel->header.kind == EVENT_CLOSE) {
		json_put_int(&event, "bytes_sent", (int64_t)kernel->bytes[CHUNK_SENT]);
		json_put_int(&event, "bytes_received", (int64_t)kernel->bytes[CHUNK_RECEIVED]);
		json_put_int(&event, "duration_us",
		             (int64_t)(kernel->header.time_ns - kernel->started_ns) / 1000);
	}
	output_event(connections->output, &event);
}

void connections_record_opening(const struct connections *connections, uint64_t conn)
{
	const struct dialled *dialled = table_find(&connections->open, conn);

	if (dialled)
		record_connection(connections, dialled);
}

static void finish(struct connections *connections, struct dialled *dialled, int64_t time_us)
{
	finish_tls(connections, dialled, time_us);
	if (dialled->plain)
		connection_close(dialled->plain, time_us);
	record_connection(connections, dialled);
	buffer_free(&dialled->hello);
	strings_free(&dialled->names);
	free(dialled->sni);
	table_delete(&connections->open, dialled);
}

void connections_close(struct connections *connections, const struct connection_event *event)
{
	struct dialled *dialled = describe(connections, event);

	if (event->content == CONTENT_HTTP && !connections->is_metadata_only) {
		skip_plain_to(connections, dialled, &event->header, CHUNK_SENT, event->offsets[CHUNK_SENT]);
		skip_plain_to(connections, dialled, &event->header, CHUNK_RECEIVED,
		              event->offsets[CHUNK_RECEIVED]);
	}
	finish(connections, dialled, output_time_us(connections->output, event->header.time_ns));
}

void connections_free(struct connections *connections)
{
	for (struct dialled *dialled; (dialled = table_any(&connections->open));)
		finish(connections, dialled, time_now_us());
	table_free(&connections->open);
	for (size_t i = 0; i < ANNOUNCEMENTS_MAX; i++)
		strings_free(&connections->announcements[i].names);
}
