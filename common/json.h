/* A streaming JSON writer. Whatever bytes go in, one line of valid UTF-8 comes out.
 *
 * `key` is NULL for the items of an array and for the outermost value. */
#pragma once

#include "common/buffer.h"
#include "common/redact.h"

struct json_writer {
	struct buffer out;
	/* If set, every string passes through it. */
	const struct redactor *redactor;
};

#define JSON_WRITER_UP_TO(bytes) ((struct json_writer){ .out = { .limit = (bytes) } })

void json_open_object(struct json_writer *json, const char *key);
void json_close_object(struct json_writer *json);
void json_open_array(struct json_writer *json, const char *key);
void json_close_array(struct json_writer *json);
/* A NULL value is written as null. Invalid UTF-8 becomes U+FFFD. */
void json_put_string(struct json_writer *json, const char *key, const char *value);
void json_put_bytes(struct json_writer *json, const char *key, const char *bytes, size_t length);
/* An array, from a list that is NULL or ends with NULL. */
void json_put_strings(struct json_writer *json, const char *key, char *const *values);
void json_put_int(struct json_writer *json, const char *key, int64_t value);
void json_put_bool(struct json_writer *json, const char *key, bool value);
/* Writes the finished value and a newline to `fd`. */
int json_print(struct json_writer *json, int fd);
void json_writer_free(struct json_writer *json);
