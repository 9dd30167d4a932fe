#include "common/json_document.h"

#include <stdlib.h>
#include <string.h>

#include "common/json_view.h"
#include "common/memory.h"

#define DEPTH_MAX 64
#define SYMBOL_FOR_NUL "\u2400"
#define VALUES_MAX ((size_t)1 << 22)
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

static bool take_comment(struct parser *parser)
{
	struct document *document = parser->document;
	const char *start = parser->next;
	size_t left = (size_t)(parser->end - start);

	if (left < 2 || (start[1] != '/' && start[1] != '*') || document->comment_count == VALUES_MAX)
		return false;
	const char *closer = start[1] == '/' ? "\n" : "*/";
	const char *found = memmem(start + 2, left - 2, closer, strlen(closer));
	parser->next = found ? found + strlen(closer) : parser->end;
	document->comments = must_grow(document->comments, document->comment_count, sizeof(struct excerpt));
	document->comments[document->comment_count++] =
	        (struct excerpt){ start, (size_t)(parser->next - start) };
	return true;
}

static void skip_space(struct parser *parser)
{
	do
		for (char byte; (byte = peek(parser)) == ' ' || byte == '\t' || byte == '\r' || byte == '\n';)
			parser->next++;
	while (peek(parser) == '/' && parser->document->allows_comments && take_comment(parser));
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

static bool take_escape(struct parser *parser)
{
	size_t width = json_take_escape(&parser->next, parser->end, parser->strings);

	if (width == 1 && *parser->strings == '\0')
		parser->strings = stpcpy(parser->strings, SYMBOL_FOR_NUL);
	else
		parser->strings += width;
	return width > 0;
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
	} while (peek(parser) == '\\' && take_escape(parser));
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

static bool take_value(struct parser *parser, bool has_key, unsigned depth);

static bool take_members(struct parser *parser, char closer, unsigned depth)
{
	size_t last;

	if (take_token(parser, closer))
		return true;
	do {
		last = parser->count;
		if (!take_value(parser, closer == '}', depth + 1))
			return false;
		if (!take_token(parser, ','))
			break;
		skip_space(parser);
	} while (peek(parser) != closer || !parser->document->allows_comments);
	parser->document->values[last].is_last = true;
	return take(parser, closer);
}

static bool take_value(struct parser *parser, bool has_key, unsigned depth)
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
	*value = (struct value){ .start = parser->next };
	if (has_key && !(take(parser, '"') && (value->key = take_string(parser)) && take_token(parser, ':')))
		return false;

	skip_space(parser);
	const char *source = parser->next;
	bool is_object = take(parser, '{'), is_container = is_object || take(parser, '[');
	if (is_container)
		value->type = is_object ? VALUE_OBJECT : VALUE_ARRAY;
	if (is_container ? !take_members(parser, is_object ? '}' : ']', depth) : !take_scalar(parser, value))
		return false;
	/* Its members may have moved the array. */
	document->values[index].extent = (uint32_t)(parser->count - index);
	document->values[index].source = (struct excerpt){ source, (size_t)(parser->next - source) };
	return true;
}

const struct value *document_parse(struct document *document, const char *text, size_t length)
{
	if (length >= document->strings_capacity) {
		document->strings_capacity = length + 1024;
		document->strings = must_resize(document->strings, document->strings_capacity, 1);
	}
	struct parser parser = { document, text, text + length, document->strings, 0 };
	free(document->comments);
	document->comments = NULL;
	document->comment_count = 0;
	if (!take_value(&parser, false, 0))
		return NULL;
	skip_space(&parser);
	document->values->is_last = true;
	return parser.next == parser.end && document->values->type == VALUE_OBJECT ? document->values : NULL;
}

void document_free(struct document *document)
{
	free(document->values);
	free(document->strings);
	free(document->comments);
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
