#include "launcher/gate/dns/dns_stream.h"

#include <sys/epoll.h>

#include "common/cleanup.h"
#include "launcher/gate/dns/lookup.h"
#include "launcher/gate/net/sockets.h"
#include "launcher/gate/parser/parser.h"

#define STREAMS_MAX 1024
/* Each message follows its length. */
#define PREFIX_SIZE 2
#define QUERY_MAX 4096
/* A client that leaves more than this unread is cut off. */
#define UNSENT_MAX ((size_t)128 << 10)

struct dns_stream {
	/* By cookie. */
	struct entry entry;
	struct gate *gate;
	struct watch watch;
	struct identity *who;
	struct buffer received;
	struct buffer unsent;
	size_t unanswered;
	bool client_has_ended;
};

static void destroy(struct dns_stream *stream)
{
	gate_drop_watch(stream->gate, &stream->watch);
	identity_drop(&stream->who);
	buffer_free(&stream->received);
	buffer_free(&stream->unsent);
	table_delete(&stream->gate->dns_streams, stream);
}

static void update_watch(struct dns_stream *stream)
{
	(void)loop_change(stream->gate->config.loop, &stream->watch,
	                  (stream->client_has_ended ? 0 : EPOLLIN) |
	                          (stream->unsent.length > 0 ? EPOLLOUT : 0));
}

static void deliver(struct gate *gate, const struct lookup_client *client, const struct buffer *reply)
{
	struct dns_stream *stream = table_find(&gate->dns_streams, client->key);
	uint16_t prefix = htons((uint16_t)reply->length);

	if (!stream)
		return;
	stream->unanswered--;
	buffer_append(&stream->unsent, &prefix, sizeof(prefix));
	buffer_append(&stream->unsent, reply->data, reply->length);
	update_watch(stream);
}

/* False for anything but queries. */
static bool start_lookups(struct dns_stream *stream)
{
	struct lookup_client client = { .deliver = deliver, .key = stream->entry.key };
	struct parsed parsed;

	for (;;) {
		struct cursor rest = CURSOR_OVER(stream->received.data, stream->received.length);
		size_t length = cursor_big_endian(&rest, PREFIX_SIZE);
		const uint8_t *query = cursor_bytes(&rest, length);

		if (rest.overrun)
			return length <= QUERY_MAX;
		if (parser_ask(stream->gate, PARSE_DNS_QUERY, query, length, &parsed) < 0)
			return false;
		buffer_consume(&stream->received, PREFIX_SIZE + length);
		parsed.query.reply_limit = DNS_REPLY_MAX;
		stream->unanswered++;
		lookup_start(stream->gate, stream->who, &client, &parsed.query);
	}
}

static bool receive(struct dns_stream *stream)
{
	size_t room = stream->received.limit - stream->received.length;
	ssize_t got = recv(stream->watch.fd, buffer_reserve(&stream->received, room), room, 0);

	if (got < 0)
		return errno == EAGAIN;
	buffer_commit(&stream->received, (size_t)got);
	stream->client_has_ended = got == 0;
	return start_lookups(stream);
}

static bool send_replies(struct dns_stream *stream)
{
	ssize_t sent = send(stream->watch.fd, stream->unsent.data, stream->unsent.length, MSG_NOSIGNAL);

	if (sent > 0)
		buffer_consume(&stream->unsent, (size_t)sent);
	return sent >= 0 || errno == EAGAIN;
}

static void on_ready(struct watch *watch, uint32_t epoll_events)
{
	struct dns_stream *stream = watch->context;
	bool goes_on = !(epoll_events & (EPOLLERR | EPOLLHUP)) &&
	               (!(epoll_events & EPOLLIN) || receive(stream)) && !stream->unsent.overflowed &&
	               send_replies(stream);

	if (goes_on && (!stream->client_has_ended || stream->unanswered > 0 || stream->unsent.length > 0))
		update_watch(stream);
	else
		destroy(stream);
}

void dns_stream_open(struct gate *gate, struct identity *who, int fd)
{
	struct dns_stream *stream = table_add_new(&gate->dns_streams, socket_cookie(fd), sizeof(*stream));

	stream->gate = gate;
	stream->watch = (struct watch){ fd, on_ready, stream };
	stream->who = identity_keep(who);
	stream->received = BUFFER_UP_TO(PREFIX_SIZE + QUERY_MAX);
	stream->unsent = BUFFER_UP_TO(UNSENT_MAX);
	if (gate->dns_streams.count > STREAMS_MAX || loop_add(gate->config.loop, &stream->watch, EPOLLIN) < 0)
		destroy(stream);
}

void dns_streams_close(struct gate *gate)
{
	FOR_EACH_ENTRY(entry, &gate->dns_streams)
		destroy((struct dns_stream *)entry);
	table_free(&gate->dns_streams);
}
