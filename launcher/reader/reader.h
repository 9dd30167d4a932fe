/* Has agentjail-reader parse what an agent may have written. common/reader_protocol.h has the format. */
#pragma once

#include "common/reader_protocol.h"
#include "common/record.h"
#include "plan/plan.h"

/* Begins a request, with the redactor, which may be empty, and the terms that every job has. */
struct buffer reader_request(const struct plan *plan, const struct redactor *redactor);
void reader_add_term(struct buffer *request, enum reader_term term, const char *text);
/* Runs the job to its end, or to a time limit. */
int reader_ask(const struct plan *plan, const char *job, const struct buffer *request, struct buffer *answer,
               struct error *error);

/* secrets.c: teaches the redactor the secrets of the files that the user named, and, if the run's requests
 * will be read, those of the workspace. `event` gets a line for the record. */
int secrets_learn(const struct plan *plan, bool is_captured, struct redactor *redactor, struct buffer *event,
                  struct error *error);
/* The terms with which the reader finds the workspace's secrets. */
void secrets_add_workspace(struct buffer *request, const struct plan *plan);

/* sessions.c: adds to the record what the agent's session files say of the time since then. */
void sessions_record(const struct plan *plan, int64_t since_us, struct record *record);
