/* A model call in the bodies of a POST. Most POSTs are none, and pass through at little cost. */
#pragma once

#include "decode/store.h"
#include "decode/target.h"

struct llm_body;

struct llm_body *llm_body_new(struct connection *connection, const char *http_id, const struct target *target,
                              int64_t started_us);
void llm_body_free(struct llm_body *body);

void llm_body_add_request(struct llm_body *body, const char *bytes, size_t length);
void llm_body_end_request(struct llm_body *body, bool whole);
/* These pass the response on to `store`, though perhaps later. */
void llm_body_add_response(struct llm_body *body, struct store *store, const char *bytes, size_t length);
/* `cut` says why the response stops short, if it does. Returns whether the model had finished. */
bool llm_body_end_response(struct llm_body *body, struct store *store, int status, enum cut cut);
