#include "observer/worker/output.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "common/cleanup.h"
#include "common/error.h"
#include "common/file.h"
#include "common/text.h"

#define FLUSH_AT_BYTES (128 << 10)
/* USER_HZ is 100 on every architecture that the observer runs on. */
#define NANOSECONDS_PER_TICK 10000000
/* Less than this is the noise of reading two clocks, and following it would reorder events. */
#define CLOCK_STEP_MIN_US 1000

/* Being preempted between the two readings only ever makes the difference smaller. */
static int64_t clock_offset_us(void)
{
	int64_t best = INT64_MIN;

	for (int i = 0; i < 3; i++) {
		int64_t day_us = time_now_us();
		int64_t offset_us = day_us - time_monotonic_us();

		best = offset_us > best ? offset_us : best;
	}
	return best;
}

void output_open(struct output *output, int folder, int events, const struct redactor *redactor)
{
	*output = (struct output){
		.folder = folder,
		.record = { .fd = events, .redactor = redactor, .source = "kernel" },
		.lines = BUFFER_UP_TO(RECORD_LINE_MAX + FLUSH_AT_BYTES),
		.clock_offset_us = clock_offset_us(),
		.body = -1,
	};
}

void output_flush(struct output *output)
{
	if (output->lines.length > 0 || output->record.lost > 0)
		(void)record_write_lines(&output->record, output->lines.data, output->lines.length);
	buffer_truncate(&output->lines, 0);
	int64_t offset_us = clock_offset_us();
	if (llabs(offset_us - output->clock_offset_us) >= CLOCK_STEP_MIN_US)
		output->clock_offset_us = offset_us;
}

void output_gap(struct output *output, const char *what, uint64_t count, const char *reason)
{
	struct json_writer gap = event_begin(NULL, time_now_us(), "gap", "kernel");

	json_put_string(&gap, "what", what);
	json_put_string(&gap, "reason", reason);
	if (count > 0)
		json_put_int(&gap, "count", (int64_t)count);
	output_flush(output);
	(void)record_write(&output->record, &gap);
}

void output_close(struct output *output)
{
	if (output->events_over_limit > 0)
		output_gap(output, "events", output->events_over_limit,
		           "they came after the record had reached 1 GiB");
	output_flush(output);
	buffer_free(&output->lines);
	close_fd(&output->body);
	free(take_pointer(&output->body_name));
}

void event_put_names(struct json_writer *event, const struct strings *names)
{
	if (names->count > 0)
		json_put_string(event, "host", names->items[0]);
	if (names->count > 1) {
		json_put_bool(event, "host_inferred", true);
		json_put_strings(event, "host_candidates", names->items);
	}
}

void output_event(struct output *output, struct json_writer *event)
{
	if (output->annotate)
		output->annotate(output->annotator, event);
	if (output->event_bytes >= EVENT_BYTES_MAX) {
		if (output->events_over_limit++ == 0)
			output_gap(output, "events", 0,
			           "the record has reached 1 GiB; later events are only counted");
	} else if (event_finish(event)) {
		buffer_append(&output->lines, event->out.data, event->out.length);
		output->event_bytes += event->out.length;
	} else {
		output_gap(output, "events", 1, "an event was longer than a line may be");
	}
	json_writer_free(event);
	if (output->lines.length >= FLUSH_AT_BYTES)
		output_flush(output);
}

static void sink_event(void *context, struct json_writer *event)
{
	output_event(context, event);
}

static int open_body(struct output *output, const char *name)
{
	const int flags = O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;

	close_fd(&output->body);
	free(take_pointer(&output->body_name));
	output->body = openat(output->folder, name, flags, 0600);
	if (output->body < 0 && errno == ENOENT && mkdirat(output->folder, DECODE_BODIES_FOLDER, 0700) == 0)
		output->body = openat(output->folder, name, flags, 0600);
	if (output->body < 0)
		return negative_errno();
	output->body_name = must_strdup(name);
	return 0;
}

static int sink_body(void *context, const char *name, const char *bytes, size_t length)
{
	struct output *output = context;
	int r = output->body_name && text_equals(output->body_name, name) ? 0 : open_body(output, name);

	return r < 0 ? r : write_all(output->body, bytes, length);
}

struct decode_sink output_sink(struct output *output)
{
	return (struct decode_sink){ .context = output, .event = sink_event, .body = sink_body };
}

int64_t output_time_us(const struct output *output, uint64_t monotonic_ns)
{
	return (int64_t)(monotonic_ns / 1000) + output->clock_offset_us;
}

uint64_t start_ticks(const struct process_identity *process)
{
	return process->start_ns / NANOSECONDS_PER_TICK;
}

void event_put_comm(struct json_writer *event, const struct process_identity *process)
{
	json_put_bytes(event, "comm", process->comm, strnlen(process->comm, sizeof(process->comm)));
}

void event_put_ancestry(struct json_writer *event, const struct process_identity *ancestors, size_t count)
{
	json_open_array(event, "ancestry");
	for (size_t i = 0; i < count; i++) {
		json_open_object(event, NULL);
		json_put_int(event, "pid", ancestors[i].pid);
		event_put_comm(event, &ancestors[i]);
		json_put_int(event, "pid_start", (int64_t)start_ticks(&ancestors[i]));
		json_close_object(event);
	}
	json_close_array(event);
}

void event_put_address(struct json_writer *event, const char *key, const struct address *address)
{
	char text[INET6_ADDRSTRLEN];

	address_format(address, text);
	json_put_string(event, key, text);
}

struct json_writer output_begin(const struct output *output, const struct event_header *header,
                                const char *type, const char *source)
{
	struct json_writer event =
	        event_begin(output->record.redactor, output_time_us(output, header->time_ns), type, source);

	json_put_int(&event, "pid", header->process.pid);
	event_put_comm(&event, &header->process);
	json_put_int(&event, "pid_start", (int64_t)start_ticks(&header->process));
	return event;
}
