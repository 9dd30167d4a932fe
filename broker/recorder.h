/* The broker's part of the run's record. The decoder is shown each exchange as the jail sees it, so no real
 * credential passes through here. */
#pragma once

#include "broker/http.h"
#include "common/broker_protocol.h"
#include "common/record.h"
#include "decode/decoder.h"
#include "policy/run_settings.h"

struct recorder {
	struct record record;
	struct decoder *decoder;
	/* Events that wait for recorder_flush(). */
	struct buffer lines;
	uint64_t written_bytes;
	uint64_t last_answer;
	/* Read and written, over all model calls. */
	uint64_t tokens;
};

void recorder_open(struct recorder *recorder, const struct run_settings *settings);
struct connection *recorder_follow(struct recorder *recorder, const struct broker_connection *connection,
                                   bool omits_bodies);

/* An answer that the broker gave itself. */
struct own_answer {
	enum http_status status;
	/* The broker refused, and did not merely fail. */
	bool is_refusal;
	const char *reason;
	/* The flag that would allow the request, or NULL. */
	const char *hint;
};

/* `head` is NULL if the request could not be read. */
void recorder_note_answer(struct recorder *recorder, const struct broker_connection *connection,
                          const struct http_head *head, const struct own_answer *answer);
void recorder_note_failed_handshake(struct recorder *recorder, const struct broker_connection *connection,
                                    const char *problem);
void recorder_flush(struct recorder *recorder);
void recorder_close(struct recorder *recorder);
