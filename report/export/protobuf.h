/* The little of the Protocol Buffers wire format that OTLP's traces need. */
#pragma once

#include "common/buffer.h"

void protobuf_put_number(struct buffer *out, unsigned field, uint64_t value);
void protobuf_put_fixed64(struct buffer *out, unsigned field, uint64_t value);
void protobuf_put_bytes(struct buffer *out, unsigned field, const void *bytes, size_t length);
/* Receivers refuse a whole batch over one string that is not UTF-8, so this mends it. It keeps at most
 * `limit` characters. */
void protobuf_put_string(struct buffer *out, unsigned field, const char *text, size_t limit);
/* What is put between these two is a nested message. */
size_t protobuf_open(struct buffer *out, unsigned field);
void protobuf_close(struct buffer *out, size_t opened);

/* The first such field of a message: its contents, or its value in *number. Empty if there is none. */
struct cursor protobuf_find(struct cursor message, unsigned field, uint64_t *number);
