#include "policy/mistype.h"

#include <strings.h>

#include "common/cleanup.h"
#include "common/memory.h"
#include "common/text.h"

#define NAME_LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"

/* What a web page or a word processor puts in for a space, a quote or nothing at all. */
static bool starts_with_lookalike(const char *text)
{
	static const char *const lookalikes[] = {
		"\u00a0", "\u00ad", "\u2002", "\u2003", "\u2009", "\u200b", "\u200c", "\u200d", "\u200e",
		"\u200f", "\u2018", "\u2019", "\u201c", "\u201d", "\u202f", "\u2060", "\u3000", "\ufeff",
	};

	for (size_t i = 0; (*text & 0x80) && i < COUNT_OF(lookalikes); i++)
		if (text_after(text, lookalikes[i]))
			return true;
	return false;
}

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
		else if (!is_quoted && starts_with_lookalike(at))
			return "it holds an invisible character or a curly quote; type it again, or quote "
			       "the value";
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
