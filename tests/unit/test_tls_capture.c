#include <string.h>

#include "bpf/tls_hooks.h"
#include "observer/worker/tls_capture.h"
#include "observer/worker/tls_prober.h"
#include "tests/unit/unit.h"

#define CONNECTIONS 6
#define CHUNK_SIZE_MAX 300
#define PID 7

/* No process is probed here. */
struct tls_prober *tls_prober_new(int core, int cache)
{
	return NULL;
}

void tls_prober_free(struct tls_prober *prober)
{
}

void tls_prober_probe(struct tls_prober *prober, pid_t pid)
{
}

void tls_prober_exited(struct tls_prober *prober, pid_t pid)
{
}

uint64_t tls_prober_time(const struct tls_prober *prober, pid_t pid)
{
	return 0;
}

const char *tls_prober_reason(const struct tls_prober *prober, pid_t pid)
{
	return "";
}

/* By connection and direction. */
struct totals {
	uint64_t length[CONNECTIONS + 1][2];
	uint64_t lost[CONNECTIONS + 1][2];
};

static uint8_t byte_at(uint64_t conn, unsigned direction, uint64_t offset)
{
	uint64_t seed = conn << 40 | (uint64_t)direction << 32 | offset;

	return random_next(&seed);
}

static void check_piece(void *context, const struct tls_piece *piece)
{
	struct totals *told = context;
	uint64_t *offset = &told->length[piece->conn][piece->direction];

	for (uint64_t i = 0; piece->bytes && i < piece->length; i++)
		assert_int_equal(((const uint8_t *)piece->bytes)[i],
		                 byte_at(piece->conn, piece->direction, *offset + i));
	*offset += piece->length;
	told->lost[piece->conn][piece->direction] += piece->bytes ? 0 : piece->length;
}

/* A stream has the number of the connection that it will be bound to. */
static void feed(struct tls_capture *capture, enum event_kind kind, struct chunk_event chunk)
{
	struct {
		struct chunk_event chunk;
		uint8_t bytes[CHUNK_SIZE_MAX];
	} event = { .chunk = chunk };

	event.chunk.header = (struct event_header){ .kind = kind, .process.pid = PID };
	for (uint32_t i = 0; i < chunk.length; i++)
		event.bytes[i] = byte_at(chunk.stream, chunk.direction, chunk.offset + i);
	tls_capture_feed(capture, &event, sizeof(event));
}

static void feed_end(struct tls_capture *capture, uint64_t conn, const uint64_t lengths[2])
{
	for (int direction = 0; direction < 2; direction++)
		feed(capture, EVENT_TLS_SESSION,
		     (struct chunk_event){ .stream = conn,
		                           .conn = conn,
		                           .offset = lengths[direction],
		                           .direction = direction,
		                           .flags = direction ? TLS_ENDED : TLS_ENDING });
}

static void every_byte_arrives_in_place_or_is_counted_lost(void **state)
{
	for (uint64_t round = 0, seed = 1; round < 100; round++) {
		struct totals sent = { 0 }, told = { 0 };
		struct tls_capture *capture = tls_capture_new(-1, -1, check_piece, &told);
		bool is_bound[CONNECTIONS + 1] = { 0 };

		for (uint64_t conn = 1; conn <= CONNECTIONS; conn++)
			feed(capture, EVENT_TLS_BYTES, (struct chunk_event){ .stream = conn });
		for (int i = 0; i < 200; i++) {
			uint64_t conn = 1 + random_below(&seed, CONNECTIONS),
			         direction = random_below(&seed, 2);
			uint32_t length = 1 + random_below(&seed, CHUNK_SIZE_MAX);

			is_bound[conn] |= random_below(&seed, 8) == 0;
			if (random_below(&seed, 5) == 0)
				sent.lost[conn][direction] += length;
			else
				feed(capture, EVENT_TLS_BYTES,
				     (struct chunk_event){ .stream = conn,
				                           .conn = is_bound[conn] ? conn : 0,
				                           .offset = sent.length[conn][direction],
				                           .length = length,
				                           .direction = direction });
			sent.length[conn][direction] += length;
		}
		for (uint64_t conn = 1; conn <= CONNECTIONS; conn++)
			feed_end(capture, conn, sent.length[conn]);
		assert_memory_equal(&told, &sent, sizeof(told));
		tls_capture_free(capture);
	}
}

static void a_session_that_is_never_bound_is_a_loss_at_exit(void **state)
{
	struct totals told = { 0 };
	struct tls_capture *capture = tls_capture_new(-1, -1, check_piece, &told);

	feed(capture, EVENT_TLS_BYTES, (struct chunk_event){ .stream = 1, .length = 100 });
	tls_capture_exited(capture, PID + 1);
	assert_int_equal(told.length[0][CHUNK_SENT], 0);
	tls_capture_exited(capture, PID);
	assert_int_equal(told.lost[0][CHUNK_SENT], 100);
	tls_capture_free(capture);
}

static void freeing_a_session_after_its_socket_closed_is_no_loss(void **state)
{
	struct totals told = { 0 };
	struct tls_capture *capture = tls_capture_new(-1, -1, check_piece, &told);

	feed(capture, EVENT_TLS_BYTES, (struct chunk_event){ .stream = 1, .conn = 1, .length = 100 });
	tls_capture_closed(capture, 1);
	feed_end(capture, 1, (uint64_t[]){ 100, 0 });
	tls_capture_free(capture);
	assert_int_equal(told.length[1][CHUNK_SENT], 100);
	assert_int_equal(told.lost[1][CHUNK_SENT], 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_byte_arrives_in_place_or_is_counted_lost),
		cmocka_unit_test(a_session_that_is_never_bound_is_a_loss_at_exit),
		cmocka_unit_test(freeing_a_session_after_its_socket_closed_is_no_loss),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
