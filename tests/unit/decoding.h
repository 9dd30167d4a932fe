/* A decoder whose output is kept in memory, and ways to write what peers would send it. */
#pragma once

#include <jansson.h>
#include <nghttp2/nghttp2.h>

#include "common/cleanup.h"
#include "decode/decoder.h"
#include "decode/decompress.h"
#include "tests/unit/unit.h"

#define KEY "made-up-key/4+of\"the=agent"
#define KEY_IN_JSON "made-up-key/4+of\\\"the=agent"
/* In two parts, so that no scanner of this repository takes it for real. */
#define GITHUB_TOKEN                                                                                         \
	"ghp"                                                                                                \
	"_0123456789abcdefghijklmnopqrstuvwxyz"
#define AGENT_PID 100

#define BYTES AUTO(buffer_free) struct buffer
#define NO_BYTES BUFFER_UP_TO((size_t)1 << 30)

struct run {
	struct redactor redactor;
	struct linker *linker;
	struct decoder *decoder;
	struct connection *connection;
	/* As jansson read them, and by file name. */
	json_t *events;
	json_t *bodies;
	int64_t now_us;
	bool disk_full;
	/* If not 0, input is fed in pieces whose sizes this decides. */
	uint64_t split_seed;
};

/* Fills in the sink, the redactor and the linker, and connects to api.example.test with TLS. */
struct run *run_with(struct decode_config config);
void run_free(struct run **run);
#define RUN(...)                                                                                             \
	AUTO(run_free) struct run *run = run_with((struct decode_config){ .id_prefix = "", __VA_ARGS__ })

/* Closes the connection, if one is open. */
void hang_up(struct run *run);
void dial(struct run *run, const char *sni, bool tls);
/* Each takes a millisecond, and returns what connection_feed() does. */
bool feed(struct run *run, enum direction direction, const void *bytes, size_t length);
bool sends(struct run *run, const char *text);
bool receives(struct run *run, const char *text);
/* Feeds the buffer and empties it. */
bool flush(struct run *run, enum direction direction, struct buffer *bytes);
void loses(struct run *run, enum direction direction, uint64_t length);

size_t count_events(const struct run *run, const char *type);
json_t *event_at(const struct run *run, const char *type, size_t position);
/* `expected` is a JSON object with ` for ", and null for a field that must be missing. */
void assert_fields(json_t *event, const char *expected);
/* The content of the file that the event names under `key`. */
json_t *body_of(const struct run *run, json_t *event, const char *key);
void assert_body(const struct run *run, json_t *event, const char *key, const char *expected);
void assert_nowhere(const struct run *run, const char *text);

/* A copy with " for each `, which lasts until eight more have been made. */
const char *quoted(const char *text);
void add_compressed(struct buffer *out, enum coding coding, const void *bytes, size_t length);
/* `head` has no blank line yet. */
void add_message(struct buffer *out, const char *head, const void *body, size_t length);
void add_chunk(struct buffer *out, const char *text);
void post(struct run *run, const char *path, const char *body);
void answer(struct run *run, int status, const char *body);

void add_frame(struct buffer *out, uint8_t type, uint8_t flags, uint32_t stream, const void *payload,
               size_t length);
/* Names and values in turn, then NULL. */
void add_header_block(struct buffer *out, nghttp2_hd_deflater *deflater, const char *const *fields);

/* `first` is the frame's first byte. */
void add_websocket_frame(struct buffer *out, uint8_t first, bool masked, const void *payload, size_t length);
void upgrade_to_websocket(struct run *run, bool deflate);

/* Runs a scenario whole, then split in many seeded ways. All must give the same events and files. */
void run_scenario(void **state);
#define SCENARIO(function)                                                                                   \
	{                                                                                                    \
		.name = #function, .test_func = run_scenario, .initial_state = (void *)(function)            \
	}
