#include "common/redact.h"

#include <string.h>

#include "common/cleanup.h"

bool variable_is_secret(const char *name)
{
	static const char *const words[] = { "KEY",        "TOKEN",      "SECRET", "PASSW",
		                             "PASSPHRASE", "CREDENTIAL", "COOKIE" };

	for (size_t i = 0; i < COUNT_OF(words); i++)
		if (strcasestr(name, words[i]))
			return true;
	return false;
}

void redactor_add_secret(struct redactor *redactor, const char *name, const char *value)
{
	if (strlen(value) < SECRET_LENGTH_MIN || strings_contain(&redactor->values, value))
		return;
	strings_add(&redactor->names, name);
	strings_add(&redactor->values, value);
}

void redactor_add_variable(struct redactor *redactor, const char *assignment)
{
	size_t name_length = strcspn(assignment, "=");
	AUTO_FREE char *name = must_strndup(assignment, name_length);

	if (!assignment[name_length])
		return;
	const char *value = assignment + name_length + 1;
	if (variable_is_secret(name))
		redactor_add_secret(redactor, name, value);

	const char *authority = strstr(value, "://");
	if (!authority)
		return;
	authority += 3;
	const char *at = memrchr(authority, '@', strcspn(authority, "/"));
	if (!at)
		return;
	const char *colon = memchr(authority, ':', (size_t)(at - authority));
	const char *start = colon ? colon + 1 : authority;
	AUTO_FREE char *password = must_strndup(start, (size_t)(at - start));
	redactor_add_secret(redactor, name, password);
}

void redactor_free(struct redactor *redactor)
{
	strings_free(&redactor->names);
	strings_free(&redactor->values);
}

size_t redact(const struct redactor *redactor, const char *bytes, size_t length, struct buffer *out)
{
	size_t found = 0, copied = 0;

	for (size_t at = 0; at < length; at++) {
		for (size_t i = 0; i < redactor->values.count; i++) {
			const char *secret = redactor->values.items[i];
			size_t size = bytes[at] == secret[0] ? strlen(secret) : 0;

			if (size == 0 || size > length - at || memcmp(bytes + at, secret, size) != 0)
				continue;
			if (at >= copied) {
				buffer_append(out, bytes + copied, at - copied);
				buffer_printf(out, "[redacted:%s]", redactor->names.items[i]);
				found++;
			}
			if (at + size > copied)
				copied = at + size;
		}
	}
	if (found > 0)
		buffer_append(out, bytes + copied, length - copied);
	return found;
}
