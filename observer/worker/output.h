/* What a worker writes: events, gathered so that a flood takes few system calls, and body files. */
#pragma once

#include "bpf/events.h"
#include "common/record.h"
#include "decode/decoder.h"
#include "policy/address.h"

/* Beyond this many bytes of its own in events.jsonl, a worker only counts. */
#define EVENT_BYTES_MAX ((uint64_t)1 << 30)

struct output {
	int folder;
	struct record record;
	struct buffer lines;
	uint64_t event_bytes;
	uint64_t events_over_limit;
	/* From CLOCK_MONOTONIC to the time of day. */
	int64_t clock_offset_us;
	/* The body file that was last written, kept open. */
	char *body_name;
	int body;
	/* If set, it adds fields to each event. */
	void (*annotate)(void *context, struct json_writer *event);
	void *annotator;
};

void output_open(struct output *output, int folder, int events, const struct redactor *redactor);
struct decode_sink output_sink(struct output *output);
/* Writes what has been gathered, and reads the clocks again. */
void output_flush(struct output *output);
void output_close(struct output *output);

int64_t output_time_us(const struct output *output, uint64_t monotonic_ns);
/* As `pid_start` in the record. */
uint64_t start_ticks(const struct process_identity *process);

/* Opens an event with the time and the process of the kernel's. */
struct json_writer output_begin(const struct output *output, const struct event_header *header,
                                const char *type, const char *source);
void event_put_comm(struct json_writer *event, const struct process_identity *process);
void event_put_ancestry(struct json_writer *event, const struct process_identity *ancestors, size_t count);
void event_put_address(struct json_writer *event, const char *key, const struct address *address);
/* The names that led to a peer, the latest first. Of several, that one is only a guess. */
void event_put_names(struct json_writer *event, const struct strings *names);
/* Finishes and frees the event. */
void output_event(struct output *output, struct json_writer *event);
/* `count` is 0 if nobody knows it. */
void output_gap(struct output *output, const char *what, uint64_t count, const char *reason);
