/* Writing events.jsonl. agentjail-record(5) describes the format. */
#pragma once

#include "common/json.h"

#define RECORD_FORMAT 1
#define RECORD_EVENTS_FILE "events.jsonl"
/* The longest line that is written, and so the longest that a reader must take. */
#define RECORD_LINE_MAX ((size_t)16 << 20)

/* One writer's view of the file. Several processes may append at once; one struct is for one thread. */
struct record {
	/* Opened with O_APPEND. */
	int fd;
	const struct redactor *redactor;
	/* Who reports a loss. */
	const char *source;
	/* Events lost since the last `gap`, and the errno of the latest loss. */
	uint64_t lost;
	int lost_cause;
	/* The last write stopped within a line. */
	bool torn;
};

/* Microseconds since 1970, and on a clock that never steps. */
int64_t time_now_us(void);
int64_t time_monotonic_us(void);

#define TIME_TEXT_SIZE 40
/* RFC 3339, in UTC, with microseconds. */
void time_format(int64_t time_us, char text[TIME_TEXT_SIZE]);

#define RUN_ID_SIZE sizeof("YYYYMMDD-HHMMSS-xxxxxx")
/* The time in UTC, and six random hex digits. */
void record_choose_id(char id[RUN_ID_SIZE]);

/* Opens an event with its `time`, `type` and `source`. Add fields with json_put_*(). */
struct json_writer event_begin(const struct redactor *redactor, int64_t time_us, const char *type,
                               const char *source);
/* The `conn` field: a string, since JSON readers round 64-bit numbers. */
void event_put_conn(struct json_writer *event, uint64_t cookie);
/* Closes the event, leaving a whole line in event->out. False if it grew past RECORD_LINE_MAX. */
bool event_finish(struct json_writer *event);

/* Finishes, writes and frees the event. A failure needs no handling: the loss is counted, and a
 * `gap` event precedes the next write that succeeds. */
int record_write(struct record *record, struct json_writer *event);
/* The same for whole lines that are already finished. */
int record_write_lines(struct record *record, const char *lines, size_t length);
