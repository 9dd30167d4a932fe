#include "policy/expand.h"

#include <ctype.h>
#include <string.h>

#include "common/cleanup.h"
#include "common/text.h"
#include "policy/environment.h"

#define DEFAULT_DEPTH_MAX 8

struct expansion {
	const struct variables *variables;
	bool as_pattern;
	struct buffer *out;
	struct error *error;
};

static int expand(const struct expansion *expansion, const char *text, unsigned depth);

static const char *look_up(const struct variables *variables, const char *name)
{
	const char *value = environment_get(variables->own, name);

	if (!value)
		value = environment_get(variables->environment, name);
	return value && *value ? value : NULL;
}

static void append_literal(const struct expansion *expansion, char byte, const char *special)
{
	if (expansion->as_pattern && strchr(special, byte))
		buffer_append_char(expansion->out, '\\');
	buffer_append_char(expansion->out, byte);
}

static int append_variable(const struct expansion *expansion, const char *name, const char *fallback,
                           unsigned depth)
{
	const char *value = look_up(expansion->variables, name);

	if (!value && fallback)
		return expand(expansion, fallback, depth + 1);
	if (!value)
		return FAIL(expansion->error, ENOENT,
		            "$%s is not set; start the value with ? to skip it then", name);
	if (!expansion->as_pattern)
		buffer_append_text(expansion->out, value);
	for (; expansion->as_pattern && *value; value++)
		append_literal(expansion, *value, "*?[\\");
	return 0;
}

static const char *find_closing_brace(const char *text)
{
	for (unsigned open = 1; *text; text++) {
		open += *text == '{';
		if (*text == '}' && --open == 0)
			return text;
	}
	return NULL;
}

/* *text points just past a '$', and is moved past the reference. */
static int expand_reference(const struct expansion *expansion, const char **text, unsigned depth)
{
	bool braced = **text == '{';
	const char *start = *text + braced, *end = start;
	AUTO_FREE char *fallback = NULL;

	while (isalnum((unsigned char)*end) || *end == '_')
		end++;
	*text = end;
	if (braced) {
		const char *closing = find_closing_brace(end);

		if (!closing || (closing != end && !text_after(end, ":-")))
			return FAIL(expansion->error, EINVAL, "expected ${NAME} or ${NAME:-DEFAULT}");
		if (closing != end)
			fallback = must_strndup(end + 2, (size_t)(closing - end - 2));
		*text = closing + 1;
	}
	if (end == start)
		return FAIL(expansion->error, EINVAL,
		            "a '$' without a name; write $$ for the character itself");

	AUTO_FREE char *name = must_strndup(start, (size_t)(end - start));
	return append_variable(expansion, name, fallback, depth);
}

static int expand(const struct expansion *expansion, const char *text, unsigned depth)
{
	int r = 0;

	if (depth > DEFAULT_DEPTH_MAX)
		return FAIL(expansion->error, EINVAL, "defaults are nested more than %d deep",
		            DEFAULT_DEPTH_MAX);
	if (text[0] == '~' && (text[1] == '/' || text[1] == '\0')) {
		r = append_variable(expansion, "HOME", NULL, depth);
		text++;
	}
	while (r >= 0 && *text) {
		size_t plain = strcspn(text, "$?[\\");
		char byte = *text;

		text += plain ? plain : 1;
		if (plain > 0)
			buffer_append(expansion->out, text - plain, plain);
		else if (byte != '$')
			append_literal(expansion, byte, "?[\\");
		else if (*text == '$')
			buffer_append_char(expansion->out, *text++);
		else
			r = expand_reference(expansion, &text, depth);
	}
	return r;
}

int expand_variables(const char *text, const struct variables *variables, bool as_pattern, struct buffer *out,
                     struct error *error)
{
	int r = expand(&(struct expansion){ variables, as_pattern, out, error }, text, 0);

	if (r >= 0 && out->overflowed)
		return FAIL(error, E2BIG, "the value is longer than %zu bytes", out->limit);
	return r;
}
