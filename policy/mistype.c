#include "policy/mistype.h"

#include <strings.h>

#include "common/cleanup.h"
#include "common/memory.h"
#include "common/text.h"

#define NAME_LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"

const char *mistype_in_path(const char *written, bool is_quoted)
{
	for (const char *at = written; *at; at++) {
		bool precedes_path = at[1] && strchr(is_quoted ? "/~$" : "/~$?.", at[1]);

		if (text_after(at, "${") && strchr(at, '}'))
			at = strchr(at, '}');
		else if ((precedes_path && strchr(" \t:|,;", *at)) || (!is_quoted && strchr(",;", *at)))
			return "it looks like a list; give each path a line of its own";
		else if (!is_quoted && strchr("{[?", *at))
			return "only * and ** are patterns; give each path a line of its own, or quote the "
			       "value";
		else if (!is_quoted && strchr("\\\"'", *at))
			return "a backslash or a quote inside a path stands for itself; if that is meant, "
			       "quote the value";
	}
	return NULL;
}

/* The same but for letter case, or for one letter added, left out, changed or swapped with the next. */
static bool is_nearly(const char *a, const char *b)
{
	while (*a && strncasecmp(a, b, 1) == 0) {
		a++;
		b++;
	}
	if (!*a || !*b)
		return strlen(a) + strlen(b) <= 1;
	return strcasecmp(a + 1, b) == 0 || strcasecmp(a, b + 1) == 0 || strcasecmp(a + 1, b + 1) == 0 ||
	       (a[0] == b[1] && a[1] == b[0] && strcasecmp(a + 2, b + 2) == 0);
}

const char *mistype_in_variable(const char *written)
{
	for (const char *at = written; (at = strchr(at, '$'));) {
		at += at[1] == '{' ? 2 : 1;
		AUTO_FREE char *name = must_strndup(at, strspn(at, NAME_LETTERS));

		if (is_nearly(name, "WORKSPACE") && !text_equals(name, "WORKSPACE"))
			return "did you mean $WORKSPACE?";
		if (is_nearly(name, "HOME") && !text_equals(name, "HOME"))
			return "did you mean $HOME?";
	}
	return NULL;
}
