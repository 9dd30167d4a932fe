#include "common/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/error.h"

static void *or_exit(void *pointer)
{
	if (!pointer) {
		fputs("agentjail: out of memory\n", stderr);
		_exit(EXIT_OWN_FAILURE);
	}
	return pointer;
}

void *must_calloc(size_t count, size_t size)
{
	return or_exit(calloc(count ? count : 1, size));
}

void *must_resize(void *array, size_t count, size_t size)
{
	return or_exit(reallocarray(array, count ? count : 1, size));
}

char *must_strdup(const char *text)
{
	return or_exit(strdup(text));
}

char *must_strndup(const char *text, size_t length)
{
	return or_exit(strndup(text, length));
}

char *must_format(const char *format, ...)
{
	char small[256], *text;
	va_list args;

	/* vasprintf() costs several allocations, and most texts are short. */
	va_start(args, format);
	int length = vsnprintf(small, sizeof(small), format, args);
	va_end(args);
	if (length >= 0 && (size_t)length < sizeof(small))
		return memcpy(must_resize(NULL, (size_t)length + 1, 1), small, (size_t)length + 1);

	va_start(args, format);
	length = vasprintf(&text, format, args);
	va_end(args);
	return or_exit(length < 0 ? NULL : text);
}

char *must_join(const char *const *parts)
{
	size_t size = 1;

	for (const char *const *part = parts; *part; part++)
		size += strlen(*part);
	char *text = must_calloc(size, 1);
	for (char *end = text; *parts; parts++)
		end = stpcpy(end, *parts);
	return text;
}

void *must_grow(void *array, size_t count, size_t size)
{
	if (array && (count & (count - 1)) != 0)
		return array;
	return must_resize(array, 2 * count, size);
}

void strings_add_owned(struct strings *list, char *text)
{
	list->items = must_grow(list->items, list->count + 1, sizeof(char *));
	list->items[list->count++] = text;
	list->items[list->count] = NULL;
}

void strings_add(struct strings *list, const char *text)
{
	strings_add_owned(list, must_strdup(text));
}

bool strings_contain(const struct strings *list, const char *text)
{
	for (size_t i = 0; i < list->count; i++)
		if (strcmp(list->items[i], text) == 0)
			return true;
	return false;
}

void strings_free(struct strings *list)
{
	for (size_t i = 0; i < list->count; i++)
		free(list->items[i]);
	free(list->items);
	*list = (struct strings){ 0 };
}
