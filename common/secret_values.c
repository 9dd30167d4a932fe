#include "common/secret_values.h"

#include <ctype.h>
#include <string.h>

#include "common/cleanup.h"
#include "common/text.h"

#define DIGITS "0123456789"
#define LOWER "abcdefghijklmnopqrstuvwxyz"
/* A longer number may be a key. */
#define ORDINARY_NUMBER_MAX 11
/* The first line of an OpenSSH key is the same in all, so it takes a few to tell one. */
#define KEY_LINES 3
#define KEY_LINE_MIN 40
#define KEY_CAPITALS_MIN 5

static const char *const example_parts[] = {
	"EXAMPLE",
	"placeholder",
	"PLACEHOLDER",
	"xxxxxx",
	"XXXXXX",
	"0000000000000000",
	"******",
	"REDACTED",
	"changeme",
	"change-me",
	"change_me",
	"CHANGEME",
	"CHANGE_ME",
	"replace-me",
	"REPLACE_ME",
	"your-",
	"your_",
	"YOUR_",
	"YOUR-",
	/* In GitHub's documentation. */
	"16C7e42F292c6912E7710c838347Ae178B4a",
	"1B4a2e77838347a7E420ce178F2E7c6912E169246c",
	/* The claims of jwt.io's sample, which start {"sub":"1234567890", */
	".eyJzdWIiOiIxMjM0NTY3ODkwIi",
};

static const char *const ordinary_words[] = {
	"true",     "false",     "enabled",    "disabled",    "default",    "required",
	"optional", "undefined", "password",   "secret",      "postgres",   "mysql",
	"mariadb",  "rabbitmq",  "localhost",  "example",     "testing",    "insecure",
	"unused",   "staging",   "production", "development", "minioadmin",
};

bool value_is_example(const char *bytes, size_t length)
{
	for (size_t i = 0; i < COUNT_OF(example_parts); i++)
		if (memmem(bytes, length, example_parts[i], strlen(example_parts[i])))
			return true;
	return length > 1 && bytes[0] == '<' && bytes[length - 1] == '>';
}

bool value_is_host_name(const char *value)
{
	size_t length = strspn(value, LOWER DIGITS "-.");
	const char *dot = memrchr(value, '.', length), *port = value + length + (value[length] == ':');

	if (!dot || port[strspn(port, DIGITS)])
		return false;
	return dot + 1 + strspn(dot + 1, LOWER) == value + length || strspn(value, DIGITS ".") == length;
}

/* A key in base64 may start with a slash too, but has capitals in it. */
static bool is_path(const char *value)
{
	return text_after(value, "./") || text_after(value, "../") || text_after(value, "~/") ||
	       (*value == '/' && !value[strspn(value, LOWER DIGITS "/._-")]);
}

bool value_is_ordinary(const char *value)
{
	size_t length = strlen(value);

	for (size_t i = 0; i < COUNT_OF(ordinary_words); i++)
		if (strcasecmp(value, ordinary_words[i]) == 0)
			return true;
	return (length <= ORDINARY_NUMBER_MAX && strspn(value, DIGITS) == length) || is_path(value) ||
	       text_after(value, "${") || text_after(value, "$(") || value_is_example(value, length);
}

bool value_may_be_key_lines(const char *bytes, size_t length)
{
	size_t capitals = 0;

	for (size_t i = 0; i < length; i++)
		capitals += isupper((uint8_t)bytes[i]) != 0;
	return capitals >= KEY_CAPITALS_MIN;
}

uint64_t secret_fingerprint(const char *bytes, size_t length, bool is_key)
{
	char lines[KEY_LINES * KEY_LINE_MIN];
	size_t kept = 0, run = 0;

	for (size_t at = 0; is_key && at < length && kept < sizeof(lines); at++) {
		/* Of an escape, only "\/" stands for a digit. */
		if (bytes[at] == '\\' && at + 1 < length) {
			if (bytes[at + 1] != '\\' && bytes[at + 1] != '/') {
				run = 0;
				at++;
			}
		} else if (!isalnum((uint8_t)bytes[at]) && bytes[at] != '/') {
			/* A plus may be a digit, or a diff's mark before the line. */
			run = bytes[at] == '+' ? run : 0;
		} else if (run < KEY_LINE_MIN) {
			lines[kept + run++] = bytes[at];
			kept += run == KEY_LINE_MIN ? KEY_LINE_MIN : 0;
		}
	}
	return kept ? text_hash(lines, kept) : text_hash(bytes, length);
}
