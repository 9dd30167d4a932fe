#include "broker/recorder.h"

#include <fcntl.h>
#include <inttypes.h>

#include "common/cleanup.h"
#include "common/file.h"

#define SOURCE "broker"
#define FLUSH_AT_BYTES ((size_t)128 << 10)
/* More than any model answers. What is longer is a download. */
#define RESPONSE_BYTES_MAX ((uint64_t)8 << 20)
#define EVENT_BYTES_MAX ((uint64_t)1 << 30)

void recorder_flush(struct recorder *recorder)
{
	if (recorder->lines.length > 0)
		(void)record_write_lines(&recorder->record, recorder->lines.data, recorder->lines.length);
	buffer_free(&recorder->lines);
}

static void take_event(void *context, struct json_writer *event)
{
	struct recorder *recorder = context;

	if (recorder->written_bytes < EVENT_BYTES_MAX && event_finish(event)) {
		buffer_append(&recorder->lines, event->out.data, event->out.length);
		recorder->written_bytes += event->out.length;
	} else {
		recorder->record.lost++;
		recorder->record.lost_cause = EFBIG;
	}
	json_writer_free(event);
	if (recorder->lines.length >= FLUSH_AT_BYTES)
		recorder_flush(recorder);
}

static int take_body(void *context, const char *name, const char *bytes, size_t length)
{
	AUTO_CLOSE int file = openat(BROKER_FD_RUN_FOLDER, name,
	                             O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0600);

	(void)context;
	return file < 0 ? negative_errno() : write_all(file, bytes, length);
}

void recorder_open(struct recorder *recorder, const struct run_settings *settings)
{
	*recorder = (struct recorder){
		.record = { .fd = BROKER_FD_EVENTS, .redactor = &settings->redactor, .source = SOURCE },
		.lines = BUFFER_UP_TO(RECORD_LINE_MAX + FLUSH_AT_BYTES),
	};
	recorder->decoder = decoder_new(&(struct decode_config){
	        .sink = { .context = recorder, .event = take_event, .body = take_body },
	        .redactor = &settings->redactor,
	        .provider_hosts = settings->provider_hosts.items,
	        .environment = settings->environment.items,
	        .metadata_only = policy_find(&settings->policy, KEY_METADATA_ONLY),
	        .token_count = &recorder->tokens,
	        .id_prefix = "b",
	        .response_bytes_max = RESPONSE_BYTES_MAX,
	});
}

struct connection *recorder_follow(struct recorder *recorder, const struct broker_connection *connection,
                                   bool omits_bodies)
{
	const struct decode_origin origin = {
		.conn = connection->conn,
		.process = { connection->pid, connection->pid_start },
		.comm = connection->comm,
		.source = SOURCE,
		.tls = connection->is_tls,
		.sni = connection->is_tls ? connection->host : NULL,
		.host = connection->host,
		.omits_bodies = omits_bodies,
	};

	return connection_open(recorder->decoder, &origin);
}

static struct json_writer begin_event(const struct recorder *recorder,
                                      const struct broker_connection *connection, const char *type)
{
	struct json_writer event = event_begin(recorder->record.redactor, time_now_us(), type, SOURCE);

	json_put_int(&event, "pid", connection->pid);
	json_put_int(&event, "pid_start", (int64_t)connection->pid_start);
	json_put_string(&event, "comm", connection->comm);
	event_put_conn(&event, connection->conn);
	json_put_string(&event, "host", connection->host);
	json_put_int(&event, "port", connection->port);
	return event;
}

void recorder_note_answer(struct recorder *recorder, const struct broker_connection *connection,
                          const struct http_head *head, const struct own_answer *answer)
{
	struct json_writer event = begin_event(recorder, connection, "http");
	AUTO_FREE char *id = must_format("a%" PRIu64, ++recorder->last_answer);

	json_put_string(&event, "id", id);
	json_put_string(&event, "scheme", connection->is_tls ? "https" : "http");
	if (head) {
		json_put_string(&event, "version", head->is_version_1_0 ? "1.0" : "1.1");
		json_put_string(&event, "method", head->method);
		json_put_string(&event, "path", buffer_text(&head->line));
		fields_put(&event, "request_headers", &head->fields);
	}
	json_put_int(&event, "status", answer->status);
	if (answer->is_refusal)
		json_put_string(&event, "verdict", "deny");
	json_put_string(&event, answer->is_refusal ? "rule" : "answered", answer->reason);
	if (answer->hint)
		json_put_string(&event, "hint", answer->hint);
	take_event(recorder, &event);
}

void recorder_note_failed_handshake(struct recorder *recorder, const struct broker_connection *connection,
                                    const char *problem)
{
	struct json_writer event = begin_event(recorder, connection, "tls");
	AUTO_FREE char *reason = must_format("the client's handshake with the broker failed: %s", problem);

	json_put_bool(&event, "decoded", false);
	json_put_string(&event, "reason", reason);
	take_event(recorder, &event);
}

void recorder_close(struct recorder *recorder)
{
	decoder_free(take_pointer(&recorder->decoder));
	recorder_flush(recorder);
	if (recorder->record.lost > 0)
		(void)record_write_lines(&recorder->record, "", 0);
}
