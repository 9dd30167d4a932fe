#include "common/json_document.h"

#include <stdlib.h>
#include <string.h>

#include "common/memory.h"

#define DEPTH_MAX 32
#define VALUES_MAX ((size_t)1 << 20)
#define FIELD_NUMBER_MAX ((int64_t)1 << 50)

struct parser {
	struct document *document;
	const char *next;
	const char *end;
	/* A decoded string is never longer than its source, quotes included. */
	char *strings;
	size_t count;
};

static char peek(const struct parser *parser)
{
	return parser->next < parser->end ? *parser->next : '\0';
}

static bool take(struct parser *parser, char wanted)
{
	if (peek(parser) != wanted)
		return false;
	parser->next++;
	return true;
}

static void skip_space(struct parser *parser)
{
	for (char byte; (byte = peek(parser)) == ' ' || byte == '\t' || byte == '\r' || byte == '\n';)
		parser->next++;
}

static bool take_token(struct parser *parser, char wanted)
{
	skip_space(parser);
	return take(parser, wanted);
}

static bool take_word(struct parser *parser, const char *word)
{
	while (*word && take(parser, *word))
		word++;
	return *word == '\0';
}

static bool take_code_unit(struct parser *parser, uint32_t *unit)
{
	*unit = 0;
	for (int i = 0; i < 4; i++, parser->next++) {
		char digit = peek(parser), letter = (char)(digit | 0x20);

		if (digit >= '0' && digit <= '9')
			*unit = *unit << 4 | (uint32_t)(digit - '0');
		else if (letter >= 'a' && letter <= 'f')
			*unit = *unit << 4 | (uint32_t)(letter - 'a' + 10);
		else
			return false;
	}
	return true;
}

static void put_character(struct parser *parser, uint32_t code)
{
	static const uint8_t leads[] = { 0, 0xc0, 0xe0, 0xf0 };
	unsigned trailing = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;

	*parser->strings++ = (char)(leads[trailing] | code >> 6 * trailing);
	while (trailing-- > 0)
		*parser->strings++ = (char)(0x80 | (code >> 6 * trailing & 0x3f));
}

static bool take_unicode_escape(struct parser *parser)
{
	uint32_t code, low;

	if (!take_code_unit(parser, &code))
		return false;
	const char *after = parser->next;
	if ((code & 0xfc00) == 0xd800 && take_word(parser, "\\u") && take_code_unit(parser, &low) &&
	    (low & 0xfc00) == 0xdc00) {
		put_character(parser, 0x10000 + ((code & 0x3ff) << 10 | (low & 0x3ff)));
		return true;
	}
	parser->next = after;
	put_character(parser, code == 0 ? 0x2400 : (code & 0xf800) == 0xd800 ? 0xfffd : code);
	return true;
}

static bool take_escape(struct parser *parser)
{
	static const char spelled[] = "\"\\/bfnrt", meant[] = "\"\\/\b\f\n\r\t";

	if (take(parser, 'u'))
		return take_unicode_escape(parser);
	const char *found = memchr(spelled, peek(parser), sizeof(spelled) - 1);
	if (!found)
		return false;
	parser->next++;
	*parser->strings++ = meant[found - spelled];
	return true;
}

/* The opening quote has been taken. */
static const char *take_string(struct parser *parser)
{
	const char *text = parser->strings;

	do {
		const char *from = parser->next, *end = parser->end;
		char *to = parser->strings;

		while (from < end && *from != '"' && *from != '\\' && (uint8_t)*from >= 0x20)
			*to++ = *from++;
		parser->next = from;
		parser->strings = to;
		if (take(parser, '"')) {
			*parser->strings++ = '\0';
			return text;
		}
	} while (take(parser, '\\') && take_escape(parser));
	return NULL;
}

static bool take_digits(struct parser *parser, int64_t *number)
{
	const char *start = parser->next;

	*number = 0;
	for (char digit; (digit = peek(parser)) >= '0' && digit <= '9'; parser->next++)
		if (__builtin_mul_overflow(*number, 10, number) ||
		    __builtin_add_overflow(*number, digit - '0', number))
			*number = INT64_MAX;
	return parser->next > start;
}

static bool take_number(struct parser *parser, int64_t *number)
{
	bool negative = take(parser, '-');
	int64_t ignored;

	if (!take(parser, '0') && !take_digits(parser, number))
		return false;
	if (negative)
		*number = -*number;
	if (take(parser, '.') && !take_digits(parser, &ignored))
		return false;
	if (!take(parser, 'e') && !take(parser, 'E'))
		return true;
	if (!take(parser, '+'))
		take(parser, '-');
	return take_digits(parser, &ignored);
}

static bool take_scalar(struct parser *parser, struct value *value)
{
	switch (peek(parser)) {
	case '"':
		parser->next++;
		value->type = VALUE_STRING;
		value->text = take_string(parser);
		return value->text != NULL;
	case 't':
	case 'f':
		value->type = VALUE_BOOL;
		value->number = peek(parser) == 't';
		return take_word(parser, value->number ? "true" : "false");
	case 'n':
		return take_word(parser, "null");
	default:
		value->type = VALUE_NUMBER;
		return take_number(parser, &value->number);
	}
}

static bool take_value(struct parser *parser, const char *key, unsigned depth);

static bool take_members(struct parser *parser, char closer, unsigned depth)
{
	size_t last;

	if (take_token(parser, closer))
		return true;
	do {
		const char *key = NULL;

		if (closer == '}' &&
		    !(take_token(parser, '"') && (key = take_string(parser)) && take_token(parser, ':')))
			return false;
		last = parser->count;
		if (!take_value(parser, key, depth + 1))
			return false;
	} while (take_token(parser, ','));
	parser->document->values[last].is_last = true;
	return take(parser, closer);
}

static bool take_value(struct parser *parser, const char *key, unsigned depth)
{
	struct document *document = parser->document;
	size_t index = parser->count++;

	if (depth > DEPTH_MAX || index == VALUES_MAX)
		return false;
	if (index == document->capacity) {
		document->capacity = index ? 2 * index : 64;
		document->values = must_resize(document->values, document->capacity, sizeof(struct value));
	}
	struct value *value = &document->values[index];
	*value = (struct value){ .key = key, .extent = 1 };

	bool is_object = take_token(parser, '{');
	if (!is_object && !take(parser, '['))
		return take_scalar(parser, value);
	value->type = is_object ? VALUE_OBJECT : VALUE_ARRAY;
	if (!take_members(parser, is_object ? '}' : ']', depth))
		return false;
	document->values[index].extent = (uint32_t)(parser->count - index);
	return true;
}

const struct value *document_parse(struct document *document, const char *line, size_t length)
{
	if (length >= document->strings_capacity) {
		document->strings_capacity = length + 1024;
		document->strings = must_resize(document->strings, document->strings_capacity, 1);
	}
	struct parser parser = { document, line, line + length, document->strings, 0 };
	if (!take_value(&parser, NULL, 0))
		return NULL;
	skip_space(&parser);
	document->values->is_last = true;
	return parser.next == parser.end && document->values->type == VALUE_OBJECT ? document->values : NULL;
}

void document_free(struct document *document)
{
	free(document->values);
	free(document->strings);
	*document = (struct document){ 0 };
}

const struct value *value_first(const struct value *container)
{
	return container && container->extent > 1 ? container + 1 : NULL;
}

const struct value *value_next(const struct value *member)
{
	return member && !member->is_last ? member + member->extent : NULL;
}

const struct value *value_get(const struct value *object, const char *key)
{
	if (!object || object->type != VALUE_OBJECT)
		return NULL;
	for (const struct value *member = value_first(object); member; member = value_next(member))
		if (member->key[0] == key[0] && strcmp(member->key, key) == 0)
			return member;
	return NULL;
}

const char *value_text(const struct value *value)
{
	return value && value->text ? value->text : "";
}

const char *field_text(const struct value *object, const char *key)
{
	return value_text(value_get(object, key));
}

int64_t field_number(const struct value *object, const char *key)
{
	const struct value *value = value_get(object, key);

	if (!value || value->number < 0)
		return 0;
	return value->number < FIELD_NUMBER_MAX ? value->number : FIELD_NUMBER_MAX;
}

bool field_is_true(const struct value *object, const char *key)
{
	return field_number(object, key) != 0;
}

bool field_is_set(const struct value *object, const char *key)
{
	const struct value *value = value_get(object, key);

	return value && value->type != VALUE_NULL;
}

const struct value *field_first(const struct value *object, const char *key)
{
	return value_first(value_get(object, key));
}

void value_put_json(const struct value *value, struct json_writer *json, const char *key)
{
	if (!value || value->type == VALUE_NULL || value->type == VALUE_STRING) {
		json_put_string(json, key, value ? value->text : NULL);
	} else if (value->type == VALUE_BOOL) {
		json_put_bool(json, key, value->number != 0);
	} else if (value->type == VALUE_NUMBER) {
		json_put_int(json, key, value->number);
	} else {
		(value->type == VALUE_OBJECT ? json_open_object : json_open_array)(json, key);
		for (const struct value *member = value_first(value); member; member = value_next(member))
			value_put_json(member, json, member->key);
		(value->type == VALUE_OBJECT ? json_close_object : json_close_array)(json);
	}
}
