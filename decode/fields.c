#include "decode/fields.h"

#include <string.h>

#include "common/cleanup.h"

static bool add_string(struct budget *budget, struct buffer *fields, const char *bytes, size_t length)
{
	if (!budget_append(budget, fields, bytes, length))
		return false;
	for (size_t at = fields->length - length; at < fields->length; at++)
		if (fields->data[at] == '\0')
			fields->data[at] = ' ';
	return budget_append(budget, fields, "", 1);
}

bool fields_add(struct budget *budget, struct buffer *fields, const char *name, size_t name_length,
                const char *value, size_t value_length)
{
	size_t before = fields->length;

	if (add_string(budget, fields, name, name_length) && add_string(budget, fields, value, value_length))
		return true;
	buffer_truncate(fields, before);
	return false;
}

bool fields_next(const struct buffer *fields, struct field *field)
{
	size_t at = field->value ? (size_t)(strchr(field->value, '\0') + 1 - fields->data) : 0;

	if (at >= fields->length)
		return false;
	field->name = fields->data + at;
	field->value = strchr(field->name, '\0') + 1;
	return true;
}

const char *fields_get(const struct buffer *fields, const char *name)
{
	for (struct field field = { 0 }; fields_next(fields, &field);)
		if (strcasecmp(field.name, name) == 0)
			return field.value;
	return NULL;
}

static void remember_name(void *context, const struct secret *secret)
{
	if (secret->known || secret->shape)
		*(const char **)context = secret->name;
}

/* All of the value goes. The mark tells which key it was, where that is known. */
static void put_mark(struct json_writer *event, const char *value)
{
	const char *name = "header";
	struct redaction pass = { .redactor = event->redactor, .found = remember_name, .context = &name };

	redaction_finish(&pass, value, strlen(value), NULL);
	AUTO_FREE char *mark = must_format("[redacted:%s]", name);
	json_put_string(event, NULL, mark);
}

void fields_put(struct json_writer *event, const char *key, const struct buffer *fields)
{
	json_open_array(event, key);
	for (struct field field = { 0 }; fields_next(fields, &field);) {
		if (field.name[0] == ':')
			continue;
		json_open_array(event, NULL);
		json_put_string(event, NULL, field.name);
		if (header_is_secret(field.name))
			put_mark(event, field.value);
		else
			json_put_string(event, NULL, field.value);
		json_close_array(event);
	}
	json_close_array(event);
}
