/* The strict reader of JSON: a line of the record, or a settings file. It takes up to 64 levels and
 * 4 million values.
 *
 * A tree-building library allocates for every value, and that alone takes longer than a whole report
 * of a large record may. This parser fills one flat array, which the next line reuses. The fuzz
 * target checks it against Jansson. */
#pragma once

#include "common/json.h"

enum value_kind {
	VALUE_NULL,
	VALUE_BOOL,
	VALUE_NUMBER,
	VALUE_STRING,
	VALUE_ARRAY,
	VALUE_OBJECT,
};

/* A part of the parsed text. */
struct excerpt {
	const char *bytes;
	size_t length;
};

/* The members of an array or object follow it directly. */
struct value {
	const char *key;
	/* A NUL within a string becomes U+2400, so that nothing can hide behind one. */
	const char *text;
	/* Without its fraction or exponent. */
	int64_t number;
	/* In the parsed text: the value as it is written, and for a member, where its key starts. */
	struct excerpt source;
	const char *start;
	/* How many values this one takes up, itself included. */
	uint32_t extent;
	uint8_t type;
	bool is_last;
};

struct document {
	/* Set it to take JSONC, as editors and agents do: comments, and a comma after the last member. */
	bool allows_comments;
	struct excerpt *comments;
	size_t comment_count;

	struct value *values;
	size_t capacity;
	char *strings;
	size_t strings_capacity;
};

/* Returns the text's object, or NULL if it is anything else. Valid until the next parse. */
const struct value *document_parse(struct document *document, const char *text, size_t length);
void document_free(struct document *document);

/* All of these take NULL, or a value of the wrong type, as an empty one. */
const struct value *value_first(const struct value *container);
const struct value *value_next(const struct value *member);
const struct value *value_get(const struct value *object, const char *key);
const char *value_text(const struct value *value);

/* "" if the field is missing. */
const char *field_text(const struct value *object, const char *key);
/* 0 if missing or negative, and small enough to add to a time. */
int64_t field_number(const struct value *object, const char *key);
bool field_is_true(const struct value *object, const char *key);
bool field_is_set(const struct value *object, const char *key);
/* The first member of an array or object. */
const struct value *field_first(const struct value *object, const char *key);

void value_put_json(const struct value *value, struct json_writer *json, const char *key);
