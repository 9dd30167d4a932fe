#include <string.h>

#include "decode/connection.h"
#include "tests/unit/decoding.h"

#define GET(path) "GET " path " HTTP/1.1\r\nHost: api.example.test\r\n\r\n"
#define CHUNKED "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"

static void an_exchange_becomes_an_event_and_two_files(struct run *run)
{
	sends(run, "PUT /a?b=c HTTP/1.1\r\nHost: API.example.test.:8443\r\nEmpty:\r\nContent-Length: "
	           "4\r\n\r\nping");
	receives(run, CHUNKED "2\r\npo\r\n");
	receives(run, "2;x=y\r\nng\r\n0\r\nChecksum: 1\r\n\r\n");
	json_t *event = event_at(run, "http", 0);
	assert_fields(
	        event,
	        "{`time`: `1970-01-01T00:00:00.001000Z`, `source`: `uprobe`, `pid`: 100, `comm`: `agent`,"
	        " `conn`: `7`, `id`: `1`, `version`: `1.1`, `method`: `PUT`, `scheme`: `https`,"
	        " `host`: `api.example.test`, `port`: 8443, `path`: `/a?b=c`, `status`: 200,"
	        " `request_headers`: [[`Host`, `API.example.test.:8443`], [`Empty`, ``], [`Content-Length`, "
	        "`4`]],"
	        " `response_headers`: [[`Transfer-Encoding`, `chunked`], [`Checksum`, `1`]],"
	        " `request_bytes`: 4, `response_bytes`: 4, `first_byte_us`: 1000, `duration_us`: 2000,"
	        " `incomplete`: null, `host_mismatch`: null, `alerts`: null}");
	assert_body(run, event, "request_body", "ping");
	assert_body(run, event, "response_body", "pong");
}

static void answers_pair_with_pipelined_requests(struct run *run)
{
	sends(run, "HEAD /1 HTTP/1.1\r\n\r\n" GET("/2") GET("/3") GET("/4"));
	receives(run, "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n"
	              "HTTP/1.1 304 Same\r\nContent-Length: 9\r\n\r\n"
	              "HTTP/1.1 103 Hints\r\nLink: x\r\n\r\nHTTP/1.1 404 No\r\nContent-Length: 2\r\n\r\nno"
	              "HTTP/1.0 200 OK\r\n\r\nup to the close");
	hang_up(run);
	assert_fields(event_at(run, "http", 0),
	              "{`path`: `/1`, `host`: `api.example.test`, `response_body`: null}");
	assert_fields(event_at(run, "http", 1), "{`path`: `/2`, `status`: 304, `response_bytes`: 0}");
	assert_fields(event_at(run, "http", 2),
	              "{`status`: 404, `response_headers`: [[`Content-Length`, `2`]]}");
	assert_fields(event_at(run, "http", 3), "{`path`: `/4`, `incomplete`: null}");
	assert_body(run, event_at(run, "http", 3), "response_body", "up to the close");
}

static void an_answer_may_come_before_the_request_ends(struct run *run)
{
	sends(run, "POST /big HTTP/1.1\r\nContent-Length: 4\r\n\r\nab");
	answer(run, 413, "");
	sends(run, "cd" GET("/next"));
	answer(run, 200, "");
	assert_fields(event_at(run, "http", 0), "{`status`: 413, `request_bytes`: 4, `incomplete`: null}");
	assert_fields(event_at(run, "http", 1), "{`status`: 200, `path`: `/next`}");
}

static void a_body_that_stops_short_is_marked(struct run *run)
{
	sends(run, GET("/"));
	receives(run, "HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\nthe key is made-up-key/4");
	hang_up(run);
	assert_fields(event_at(run, "http", 0), "{`incomplete`: `the connection closed`}");
	assert_body(run, event_at(run, "http", 0), "response_body",
	            "the key is [redacted:ANTHROPIC_API_KEY]");
}

static void the_process_may_be_the_server(struct run *run)
{
	receives(run, "GET /?" GITHUB_TOKEN " HTTP/1.1\r\n\r\n");
	sends(run, "HTTP/1.1 204 Done\r\nX-Note: " KEY "\r\n\r\n");
	assert_fields(event_at(run, "http", 0),
	              "{`inbound`: true, `status`: 204,"
	              " `alerts`: [{`kind`: `ANTHROPIC_API_KEY`, `place`: `header`}]}");
}

static void a_host_that_is_not_the_sni_is_flagged(struct run *run)
{
	sends(run, "GET / HTTP/1.1\r\nHost: hidden.test\r\n\r\n");
	answer(run, 200, "");
	assert_fields(event_at(run, "http", 0),
	              "{`host`: `hidden.test`, `host_mismatch`: true, `sni`: `api.example.test`}");
}

static void a_proxy_sees_whole_urls_and_tunnels(struct run *run)
{
	dial(run, NULL, false);
	sends(run, "GET http://me:opensesame@[::1]:81/x HTTP/1.1\r\nHost: other\r\n\r\n");
	answer(run, 200, "");
	sends(run, "CONNECT far.test:80 HTTP/1.1\r\n\r\nGET /inner HTTP/1.1\r\nHost: far.test\r\n\r\n");
	receives(run, "HTTP/1.1 200 Connected\r\n\r\n");
	answer(run, 201, "");
	assert_fields(event_at(run, "http", 0),
	              "{`scheme`: `http`, `host`: `::1`, `port`: 81, `path`: `/x`}");
	assert_fields(event_at(run, "http", 1),
	              "{`method`: `CONNECT`, `host`: `far.test`, `incomplete`: null}");
	assert_fields(event_at(run, "http", 2), "{`path`: `/inner`, `status`: 201}");
	assert_nowhere(run, "opensesame");

	sends(run, "CONNECT far.test:443 HTTP/1.1\r\n\r\n");
	receives(run, "HTTP/1.1 200 Connected\r\n\r\n");
	assert_false(sends(run, "\x16\x03\x01 a ClientHello"));
	assert_int_equal(count_events(run, "gap"), 0);
}

static void a_refused_upgrade_leaves_http(struct run *run)
{
	sends(run, "GET / HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n" GET("/fallback"));
	answer(run, 426, "no");
	answer(run, 200, "yes");
	assert_fields(event_at(run, "http", 1), "{`path`: `/fallback`, `status`: 200}");
}

static void other_protocols_are_reported_only_inside_tls(struct run *run)
{
	assert_false(receives(run, "220 mail.test ready\r\n"));
	assert_fields(event_at(run, "gap", 0), "{`what`: `decoding`, `reason`: `not HTTP`, `conn`: `7`}");
	dial(run, NULL, false);
	assert_false(sends(run, "EHLO client.test\r\n"));
	assert_int_equal(json_array_size(run->events), 1);
}

static void malformed_http_keeps_its_event_and_spares_other_connections(struct run *run)
{
	sends(run, GET("/bad"));
	assert_false(receives(run, CHUNKED "2\r\nok\r\nnonsense\r\n"));
	assert_fields(event_at(run, "http", 0),
	              "{`path`: `/bad`, `status`: 200, `incomplete`: `malformed HTTP/1`}");
	assert_fields(event_at(run, "gap", 0), "{`reason`: `malformed HTTP/1`}");
	dial(run, NULL, true);
	sends(run, GET("/good"));
	answer(run, 200, "");
	assert_fields(event_at(run, "http", 1), "{`path`: `/good`, `incomplete`: null}");
}

static void a_gap_inside_a_body_costs_that_body_alone(struct run *run)
{
	sends(run, GET("/1") GET("/2"));
	receives(run, CHUNKED "10\r\nseen");
	loses(run, DIRECTION_RECEIVED, 7);
	receives(run, "after\r\n0\r\n\r\n");
	answer(run, 200, "whole");
	assert_fields(event_at(run, "gap", 0), "{`what`: `received`, `bytes`: 7}");
	assert_fields(event_at(run, "http", 0), "{`incomplete`: `bytes were lost`}");
	assert_body(run, event_at(run, "http", 0), "response_body", "seen");
	assert_body(run, event_at(run, "http", 1), "response_body", "whole");
}

static void decoding_resumes_at_the_next_message_after_any_gap(void **state)
{
	RUN();

	loses(run, DIRECTION_SENT, 0);
	sends(run, "the REST of a body");
	answer(run, 202, "");
	sends(run, GET("/1"));
	loses(run, DIRECTION_RECEIVED, 1000);
	receives(run, "the rest of an answer");
	sends(run, GET("/2"));
	answer(run, 200, "");
	assert_fields(event_at(run, "http", 0),
	              "{`status`: 202, `method`: null, `incomplete`: `the request was not captured`}");
	assert_fields(event_at(run, "http", 1),
	              "{`path`: `/1`, `status`: null, `incomplete`: `bytes were lost`}");
	assert_fields(event_at(run, "http", 2), "{`path`: `/2`, `status`: 200, `incomplete`: null}");
}

static void bytes_skipped_after_an_unasked_answer_are_a_gap(void **state)
{
	RUN();

	receives(run, "HTTP/1.1 100 Continue\r\n\r\n");
	sends(run, "the REST of a body");
	sends(run, "and more of it");
	assert_int_equal(count_events(run, "gap"), 1);
	assert_fields(event_at(run, "gap", 0), "{`reason`: `the request was not captured`}");
}

static void answer_encoded(struct run *run, const char *encoding, const struct buffer *body)
{
	AUTO_FREE char *head = must_format("HTTP/1.1 200 OK\r\nContent-Encoding: %s", encoding);
	BYTES wire = NO_BYTES;

	sends(run, GET("/"));
	add_message(&wire, head, body->data, body->length);
	flush(run, DIRECTION_RECEIVED, &wire);
}

static const struct {
	const char *name;
	enum coding coding;
} codings[] = {
	{ "gzip", CODING_GZIP }, { "deflate", CODING_DEFLATE }, { "Deflate", CODING_DEFLATE_BLOCKS },
	{ "br", CODING_BROTLI }, { "zstd", CODING_ZSTD },
};

static void compressed_bodies_are_stored_plain_and_redacted(struct run *run)
{
	BYTES text = NO_BYTES;
	BYTES expected = NO_BYTES;

	for (int line = 0; line < 6000; line++) {
		buffer_printf(&text, "line %d has %s\n", line, KEY);
		buffer_printf(&expected, "line %d has [redacted:ANTHROPIC_API_KEY]\n", line);
	}
	for (size_t i = 0; i < COUNT_OF(codings); i++) {
		BYTES body = NO_BYTES;

		add_compressed(&body, codings[i].coding, text.data, text.length);
		answer_encoded(run, codings[i].name, &body);
		assert_fields(event_at(run, "http", i), "{`incomplete`: null}");
		assert_body(run, event_at(run, "http", i), "response_body", expected.data);
	}
}

static void what_cannot_be_decompressed_is_not_stored(struct run *run)
{
	BYTES body = NO_BYTES;

	buffer_append_text(&body, "not compressed at all");
	answer_encoded(run, "gzip", &body);
	answer_encoded(run, "gzip, br", &body);
	buffer_truncate(&body, 0);
	add_compressed(&body, CODING_GZIP, "one ", 4);
	add_compressed(&body, CODING_GZIP, "two", 3);
	answer_encoded(run, "gzip", &body);
	buffer_truncate(&body, body.length - 1);
	answer_encoded(run, "gzip", &body);
	assert_fields(event_at(run, "http", 0),
	              "{`incomplete`: `malformed compressed body`, `response_body`: null}");
	assert_fields(event_at(run, "http", 1),
	              "{`incomplete`: `unknown content encoding`, `response_body`: null}");
	assert_body(run, event_at(run, "http", 2), "response_body", "one two");
	assert_fields(event_at(run, "http", 3), "{`incomplete`: `malformed compressed body`}");
	sends(run, GET("/"));
	receives(run, "HTTP/1.1 200 OK\r\nTransfer-Encoding: gzip\r\n\r\n\x1f\x8b packed");
	hang_up(run);
	assert_fields(event_at(run, "http", 4),
	              "{`incomplete`: `unknown content encoding`, `response_body`: null}");
}

static void a_small_body_that_expands_to_gigabytes_is_cut(void **state)
{
	AUTO_FREE char *zeros = must_calloc(MIB(8), 1);
	BYTES member = NO_BYTES;
	BYTES bomb = NO_BYTES;
	RUN();

	add_compressed(&member, CODING_GZIP, zeros, MIB(8));
	for (int i = 0; i < 512; i++)
		buffer_append(&bomb, member.data, member.length);
	answer_encoded(run, "gzip", &bomb);
	sends(run, GET("/next"));
	answer(run, 200, "fine");
	assert_fields(event_at(run, "http", 0),
	              "{`incomplete`: `body size limit`, `response_bytes`: 67108864}");
	assert_int_equal(json_string_length(body_of(run, event_at(run, "http", 0), "response_body")),
	                 BODY_BYTES_DEFAULT);
	assert_body(run, event_at(run, "http", 1), "response_body", "fine");
}

static void limits_on_storage_are_marked(void **state)
{
	RUN(.body_bytes_max = 10, .run_bytes_max = 25);

	post(run, "/", "0123456789 then " GITHUB_TOKEN);
	answer(run, 200, "0123456789");
	assert_fields(event_at(run, "http", 0), "{`incomplete`: `body size limit`, `request_bytes`: 56,"
	                                        " `alerts`: [{`kind`: `github-token`, `place`: `body`}]}");
	assert_body(run, event_at(run, "http", 0), "request_body", "0123456789");
	for (int i = 0; i < 2; i++) {
		post(run, "/", "0123456789");
		answer(run, 200, "");
	}
	assert_fields(event_at(run, "http", 2), "{`incomplete`: `run size limit`, `request_body`: null}");
	assert_int_equal(count_events(run, "gap"), 1);
}

static void a_full_disk_is_marked(struct run *run)
{
	run->disk_full = true;
	post(run, "/", "text");
	answer(run, 200, "");
	assert_fields(event_at(run, "http", 0),
	              "{`incomplete`: `the body could not be written`, `request_body`: null}");
}

static void endless_heads_and_requests_are_refused(void **state)
{
	RUN();

	sends(run, GET("/") "GET / HTTP/1.1\r\n");
	while (sends(run, "Name: a value that comes again and again\r\n"))
		continue;
	assert_fields(event_at(run, "gap", 0), "{`reason`: `header size limit`}");
	dial(run, NULL, true);
	while (sends(run, GET("/")))
		continue;
	assert_fields(event_at(run, "gap", 1), "{`reason`: `too many requests at once`}");
	assert_int_equal(count_events(run, "http"), 1 + OPEN_EXCHANGES_MAX);
}

static void memory_is_bounded_over_all_connections(void **state)
{
	AUTO_FREE char *filler = memset(must_calloc(MIB(30), 1), '[', MIB(30));
	RUN(.metadata_only = true);

	for (int i = 0; i < 20; i++) {
		run->connection = connection_open(run->decoder, &(struct decode_origin){ .tls = true });
		sends(run, "POST / HTTP/1.1\r\nContent-Length: 99999999\r\n\r\n");
		connection_feed(run->connection, DIRECTION_SENT, filler, MIB(30), 0);
	}
	size_t used = run->decoder->memory.used;
	assert_in_range(used, RUN_MEMORY_MAX / 2, RUN_MEMORY_MAX);
	while (run->decoder->connections)
		connection_close(run->decoder->connections, 0);
	assert_int_equal(run->decoder->memory.used, 0);
}

struct peers {
	nghttp2_hd_deflater *deflaters[2];
	struct buffer wire;
};

static void peers_free(struct peers *peers)
{
	nghttp2_hd_deflate_del(peers->deflaters[0]);
	nghttp2_hd_deflate_del(peers->deflaters[1]);
	buffer_free(&peers->wire);
}

static struct peers start_http2(struct run *run)
{
	struct peers peers = { .wire = NO_BYTES };

	nghttp2_hd_deflate_new(&peers.deflaters[0], 4096);
	nghttp2_hd_deflate_new(&peers.deflaters[1], 4096);
	add_frame(&peers.wire, NGHTTP2_SETTINGS, 0, 0, "\0\3\0\0\0\x64", 6);
	flush(run, DIRECTION_RECEIVED, &peers.wire);
	sends(run, NGHTTP2_CLIENT_MAGIC);
	return peers;
}

static void add_headers(struct peers *peers, enum direction from, uint32_t stream, uint8_t flags,
                        const char *const *fields)
{
	BYTES block = NO_BYTES;

	add_header_block(&block, peers->deflaters[from], fields);
	add_frame(&peers->wire, NGHTTP2_HEADERS, flags | NGHTTP2_FLAG_END_HEADERS, stream, block.data,
	          block.length);
}

#define REQUEST(method, path, ...)                                                                           \
	(const char *[])                                                                                     \
	{                                                                                                    \
		":method", method, ":authority", "api.example.test", ":path", path, __VA_ARGS__              \
	}
#define STATUS(status)                                                                                       \
	(const char *[])                                                                                     \
	{                                                                                                    \
		":status", status, NULL                                                                      \
	}
#define END NGHTTP2_FLAG_END_STREAM

static void http2_streams_interleave(struct run *run)
{
	AUTO(peers_free) struct peers peers = start_http2(run);
	BYTES block = NO_BYTES;

	add_headers(&peers, DIRECTION_SENT, 1, 0,
	            REQUEST("POST", "/one", "x-shared", "kept in the table", NULL));
	buffer_append(&block,
	              "\2"
	              "\0\0\0\0\x10",
	              6);
	add_header_block(&block, peers.deflaters[DIRECTION_SENT],
	                 REQUEST("GET", "/two", "x-shared", "kept in the table", NULL));
	BYTES first = NO_BYTES;
	buffer_append(&first, block.data, 8);
	buffer_append(&first, "\0\0", 2);
	add_frame(&peers.wire, NGHTTP2_HEADERS, END | NGHTTP2_FLAG_PADDED | NGHTTP2_FLAG_PRIORITY, 3,
	          first.data, first.length);
	add_frame(&peers.wire, NGHTTP2_CONTINUATION, NGHTTP2_FLAG_END_HEADERS, 3, block.data + 8,
	          block.length - 8);
	add_frame(&peers.wire, NGHTTP2_DATA, END | NGHTTP2_FLAG_PADDED, 1, "\3ping\0\0\0", 8);
	flush(run, DIRECTION_SENT, &peers.wire);

	add_headers(&peers, DIRECTION_RECEIVED, 1, 0, STATUS("103"));
	add_headers(&peers, DIRECTION_RECEIVED, 1, 0, STATUS("201"));
	add_headers(&peers, DIRECTION_RECEIVED, 3, 0, STATUS("200"));
	add_frame(&peers.wire, NGHTTP2_DATA, 0, 1, "po", 2);
	add_frame(&peers.wire, NGHTTP2_DATA, END, 3, "second", 6);
	add_frame(&peers.wire, NGHTTP2_PING, 0, 0, "12345678", 8);
	add_frame(&peers.wire, NGHTTP2_DATA, 0, 1, "ng", 2);
	add_headers(&peers, DIRECTION_RECEIVED, 1, END, (const char *[]){ "grpc-status", "0", NULL });
	flush(run, DIRECTION_RECEIVED, &peers.wire);

	assert_fields(event_at(run, "http", 0), "{`version`: `2`, `path`: `/two`, `host`: `api.example.test`,"
	                                        " `request_headers`: [[`x-shared`, `kept in the table`]]}");
	assert_body(run, event_at(run, "http", 0), "response_body", "second");
	assert_fields(event_at(run, "http", 1),
	              "{`status`: 201, `response_headers`: [[`grpc-status`, `0`]]}");
	assert_body(run, event_at(run, "http", 1), "request_body", "ping");
	assert_body(run, event_at(run, "http", 1), "response_body", "pong");
}

static void a_gap_in_http2_invents_no_header(struct run *run)
{
	AUTO(peers_free) struct peers peers = start_http2(run);

	add_headers(&peers, DIRECTION_SENT, 1, END, REQUEST("GET", "/seen", "x-who", "first", NULL));
	flush(run, DIRECTION_SENT, &peers.wire);
	add_headers(&peers, DIRECTION_SENT, 3, END, REQUEST("GET", "/lost", "x-who", "second", NULL));
	loses(run, DIRECTION_SENT, peers.wire.length);
	buffer_truncate(&peers.wire, 0);
	/* It refers to the entry for "second", where a stale table has "first". */
	add_headers(&peers, DIRECTION_SENT, 5, END, REQUEST("GET", "/later", "x-who", "second", NULL));
	assert_false(flush(run, DIRECTION_SENT, &peers.wire));
	hang_up(run);
	assert_int_equal(count_events(run, "http"), 1);
	assert_fields(event_at(run, "http", 0), "{`path`: `/seen`, `incomplete`: `bytes were lost`}");
	assert_fields(event_at(run, "gap", 1),
	              "{`what`: `decoding`, `reason`: `bytes were lost`, `conn`: `7`}");
}

static void a_gap_inside_a_data_frame_or_a_reset_costs_one_stream(struct run *run)
{
	AUTO(peers_free) struct peers peers = start_http2(run);

	for (uint32_t stream = 1; stream <= 5; stream += 2)
		add_headers(&peers, DIRECTION_SENT, stream, END, REQUEST("GET", "/", NULL));
	flush(run, DIRECTION_SENT, &peers.wire);
	add_headers(&peers, DIRECTION_RECEIVED, 1, 0, STATUS("200"));
	add_frame(&peers.wire, NGHTTP2_DATA, END, 1, "seen, lost", 10);
	buffer_truncate(&peers.wire, peers.wire.length - 6);
	flush(run, DIRECTION_RECEIVED, &peers.wire);
	loses(run, DIRECTION_RECEIVED, 6);
	add_frame(&peers.wire, NGHTTP2_RST_STREAM, 0, 3, "\0\0\0\x08", 4);
	add_headers(&peers, DIRECTION_RECEIVED, 3, END, STATUS("200"));
	add_headers(&peers, DIRECTION_RECEIVED, 5, END, STATUS("204"));
	flush(run, DIRECTION_RECEIVED, &peers.wire);
	assert_int_equal(count_events(run, "http"), 3);
	assert_fields(event_at(run, "http", 0), "{`incomplete`: `bytes were lost`, `response_bytes`: 4}");
	assert_fields(event_at(run, "http", 1), "{`incomplete`: `the stream was reset`}");
	assert_fields(event_at(run, "http", 2), "{`incomplete`: null, `status`: 204}");
}

static void a_model_stream_that_is_reset_at_its_last_event_is_whole(struct run *run)
{
	AUTO(peers_free) struct peers peers = start_http2(run);
	const char *request = quoted("{`model`: `m`, `input`: `hi`}");
	const char *last = quoted("data: {`type`: `response.completed`, `response`: {`status`: `completed`,"
	                          " `usage`: {`input_tokens`: 5, `output_tokens`: 2}}}\n\n");

	add_headers(&peers, DIRECTION_SENT, 1, 0, REQUEST("POST", "/v1/responses", NULL));
	add_frame(&peers.wire, NGHTTP2_DATA, END, 1, request, strlen(request));
	flush(run, DIRECTION_SENT, &peers.wire);
	add_headers(&peers, DIRECTION_RECEIVED, 1, 0, STATUS("200"));
	add_frame(&peers.wire, NGHTTP2_DATA, 0, 1, last, strlen(last));
	flush(run, DIRECTION_RECEIVED, &peers.wire);
	add_frame(&peers.wire, NGHTTP2_RST_STREAM, 0, 1, "\0\0\0\x08", 4);
	flush(run, DIRECTION_SENT, &peers.wire);
	assert_int_equal(count_events(run, "llm"), 1);
	assert_fields(event_at(run, "llm", 0), "{`input_tokens`: 5, `output_tokens`: 2, `incomplete`: null}");
	assert_fields(event_at(run, "http", 0), "{`incomplete`: null}");
	assert_body(run, event_at(run, "http", 0), "response_body", last);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCENARIO(an_exchange_becomes_an_event_and_two_files),
		SCENARIO(answers_pair_with_pipelined_requests),
		SCENARIO(an_answer_may_come_before_the_request_ends),
		SCENARIO(a_body_that_stops_short_is_marked),
		SCENARIO(the_process_may_be_the_server),
		SCENARIO(a_host_that_is_not_the_sni_is_flagged),
		SCENARIO(a_proxy_sees_whole_urls_and_tunnels),
		SCENARIO(a_refused_upgrade_leaves_http),
		SCENARIO(other_protocols_are_reported_only_inside_tls),
		SCENARIO(malformed_http_keeps_its_event_and_spares_other_connections),
		SCENARIO(a_gap_inside_a_body_costs_that_body_alone),
		cmocka_unit_test(decoding_resumes_at_the_next_message_after_any_gap),
		cmocka_unit_test(bytes_skipped_after_an_unasked_answer_are_a_gap),
		SCENARIO(compressed_bodies_are_stored_plain_and_redacted),
		SCENARIO(what_cannot_be_decompressed_is_not_stored),
		cmocka_unit_test(a_small_body_that_expands_to_gigabytes_is_cut),
		cmocka_unit_test(limits_on_storage_are_marked),
		SCENARIO(a_full_disk_is_marked),
		cmocka_unit_test(endless_heads_and_requests_are_refused),
		cmocka_unit_test(memory_is_bounded_over_all_connections),
		SCENARIO(http2_streams_interleave),
		SCENARIO(a_gap_in_http2_invents_no_header),
		SCENARIO(a_gap_inside_a_data_frame_or_a_reset_costs_one_stream),
		SCENARIO(a_model_stream_that_is_reset_at_its_last_event_is_whole),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
