/* A launcher's request, as common/checkpoint_protocol.h describes it. */
#pragma once

#include "common/buffer.h"
#include "common/checkpoint_protocol.h"
#include "common/error.h"
#include "common/memory.h"

/* Reads it from standard input. */
int request_read(struct buffer *request, struct error *error);
/* The text of the first entry with that letter, as a new string; or NULL. */
char *request_get(const struct buffer *request, enum checkpoint_request letter);
void request_get_all(const struct buffer *request, enum checkpoint_request letter, struct strings *texts);
