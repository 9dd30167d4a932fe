/* Env files, and the files that a user calls secret.
 *
 * A value that is learnt raises an alert wherever it turns up, so one that ordinary text could hold is left
 * out: PORT=3000, AUTH_SERVER=auth.example.com, DB_PASSWORD=postgres. */
#include <ctype.h>

#include "common/cleanup.h"
#include "common/secret_shapes.h"
#include "common/secret_values.h"
#include "common/text.h"
#include "reader/secrets/learn.h"

#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"
#define NAME_BYTES LOWER UPPER DIGITS "_.-"
#define BLANKS " \t"
#define NAME_LENGTH_MAX 100
#define ASSIGNMENTS_MAX 5000
#define KEY_LENGTH_MIN 8
#define RANDOM_LENGTH_MIN 24
/* In a file that the user called secret, a value this long is one under any name. */
#define NAMED_FILE_VALUE_MIN 16

struct assignments {
	struct assignment {
		char *name, *value;
		/* From the name to the end of the value. */
		char *written;
	} * items;
	size_t count;
};

static void assignments_free(struct assignments *list)
{
	for (size_t i = 0; i < list->count; i++) {
		free(list->items[i].name);
		free(list->items[i].value);
		free(list->items[i].written);
	}
	free(list->items);
}

/* A new string without a byte-order mark, in which a NUL ends a line. */
static char *text_of(const char *bytes, size_t length)
{
	size_t mark = length >= 3 && memcmp(bytes, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
	char *text = must_calloc(length + 1, 1);

	for (size_t i = mark; i < length; i++)
		text[i - mark] = bytes[i] ?: '\n';
	return text;
}

/* Where the quotation that opens at `quote` closes, or NULL. On a later line only a quote that ends the line
 * closes it, or else a stray one in a comment would swallow the assignments up to the next quoted value. */
static const char *closing_quote(const char *quote)
{
	const char *line_end = quote + strcspn(quote, "\r\n");

	for (const char *at = quote + 1; *at && at - quote <= LEARNT_VALUE_MAX; at++) {
		if (*at == *quote)
			return at < line_end || strchr("\r\n#,;", at[1 + strspn(at + 1, BLANKS)]) ? at : NULL;
		at += *quote == '"' && *at == '\\' && at[1];
	}
	return NULL;
}

/* Takes the value at `start`, and returns where it ends. */
static const char *take_value(const char *start, char **value)
{
	const char *end = *start && strchr("\"'`", *start) ? closing_quote(start) : NULL;

	if (end) {
		*value = must_strndup(start + 1, (size_t)(end - start - 1));
		return end + 1;
	}
	end = start + strcspn(start, "\r\n");
	for (const char *at = start; at < end; at++)
		if (*at == '#' && strchr(BLANKS, at[-1]))
			end = at;
	while (end > start && strchr(BLANKS, end[-1]))
		end--;
	*value = must_strndup(start, (size_t)(end - start));
	return end;
}

/* NAME=VALUE, NAME: VALUE or "NAME": "VALUE". Returns where it ends, or NULL if there is none. */
static const char *take_assignment(const char *start, struct assignments *list)
{
	const char *name = start + (*start == '"');
	size_t length = strspn(name, NAME_BYTES);
	const char *sign = name + length + (*start == '"' && name[length] == '"');
	char *value;

	sign += strspn(sign, BLANKS);
	if (length == 0 || length > NAME_LENGTH_MAX || (*sign != '=' && *sign != ':') ||
	    text_after(sign, "://") || list->count == ASSIGNMENTS_MAX)
		return NULL;
	const char *first = sign + 1 + strspn(sign + 1, BLANKS);
	/* What opens a part of a JSON document is no value, and neither is the padding of base64. */
	if (*start == '"' ? *first != '"' : !*first || strchr("=\r\n", *first))
		return NULL;
	const char *end = take_value(first, &value);
	list->items = must_grow(list->items, list->count, sizeof(*list->items));
	list->items[list->count++] = (struct assignment){ must_strndup(name, length), value,
		                                          must_strndup(start, (size_t)(end - start)) };
	return end;
}

/* A key that was commented out works as well as before. */
static const char *skip_to_name(const char *line)
{
	line += strspn(line, BLANKS "#");
	const char *exported = text_after(line, "export");
	return exported && strspn(exported, BLANKS) > 0 ? exported + strspn(exported, BLANKS) : line;
}

static const char *next_line(const char *at)
{
	at += strcspn(at, "\r\n");
	return at + strspn(at, "\r\n");
}

/* As a program gets a value that stood in double quotes. */
static char *unescaped(const char *value)
{
	char *text = must_strdup(value), *next = text;

	for (; *value; value++) {
		bool is_escape = *value == '\\' && value[1] && strchr("n\"\\$", value[1]);

		value += is_escape;
		if (*value != '\r')
			*next++ = is_escape && *value == 'n' ? '\n' : *value;
	}
	*next = '\0';
	return text;
}

static bool mixes_letters_and_digits(const char *value)
{
	return strpbrk(value, DIGITS) && strpbrk(value, LOWER UPPER);
}

/* Hashes and ids are long too, but are written in one case. */
static bool looks_random(const char *value)
{
	size_t length = strlen(value), changes = 0;

	for (size_t i = 1; i < length; i++)
		changes += islower((uint8_t)value[i - 1]) && isupper((uint8_t)value[i]);
	return length >= RANDOM_LENGTH_MIN && strspn(value, LOWER UPPER DIGITS "+/=_-") == length &&
	       strpbrk(value, DIGITS) && changes * 10 >= length;
}

static bool ends_with_any(const char *name, const char *const *endings, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (strlen(name) >= strlen(endings[i]) &&
		    strcasecmp(name + strlen(name) - strlen(endings[i]), endings[i]) == 0)
			return true;
	return false;
}

/* DB_PASSWORD, for DB_PASSWORD_PROD or DB_PASSWORD_2. A new string. */
static char *without_variant(const char *name)
{
	static const char *const variants[] = { "_PROD",  "_PRODUCTION", "_LIVE", "_STAGING",
		                                "_STAGE", "_TEST",       "_DEV",  "_DEVELOPMENT",
		                                "_LOCAL", "_OLD",        "_NEW" };
	size_t length = strlen(name);

	if (ends_with_any(name, variants, COUNT_OF(variants)))
		length = (size_t)(strrchr(name, '_') - name);
	while (length > 0 && strchr(DIGITS "_", name[length - 1]))
		length--;
	return must_strndup(name, length);
}

/* JWT_SECRET holds one whatever it looks like. JWT_ALGORITHM and CACHE_KEY only might. */
static bool names_password(const char *name)
{
	static const char *const endings[] = { "PASSWORD",   "PASSWD",     "PASS",       "PWD",
		                               "PASSPHRASE", "SECRET",     "TOKEN",      "API_KEY",
		                               "APIKEY",     "SECRET_KEY", "ACCESS_KEY", "PRIVATE_KEY" };
	AUTO_FREE char *stem = without_variant(name);

	return (variable_is_secret(stem) && ends_with_any(stem, endings, COUNT_OF(endings))) ||
	       text_ends_with(stem, "_PW");
}

/* What a bundler puts in a web page, and what only identifies. */
static bool names_public_value(const char *name)
{
	static const char *const endings[] = { "_ID", "_HASH", "_VERSION" };

	return strcasestr(name, "PUBLIC") || strcasestr(name, "PUBLISHABLE") ||
	       (ends_with_any(name, endings, COUNT_OF(endings)) && !strcasestr(name, "SECRET_ID"));
}

/* "$OTHER_TOKEN" says where the secret is. */
static bool names_variable(const char *value)
{
	return *value == '$' && !value[1 + strspn(value + 1, UPPER DIGITS "_")];
}

static bool is_secret(const char *name, const char *value)
{
	if (secret_shape_of(value))
		return !strcasestr(name, "PUBLIC");
	if (names_public_value(name) || names_variable(value))
		return false;
	if (names_password(name))
		return true;
	if (!variable_is_secret(name))
		return looks_random(value);
	return strlen(value) >= KEY_LENGTH_MIN && mixes_letters_and_digits(value) &&
	       !value_is_host_name(value) && (!strstr(value, "://") || strcasestr(name, "HOOK"));
}

/* ACME_BASE_URL says where ACME_API_KEY belongs. */
static char *hosts_of_family(const struct assignments *list, const char *name)
{
	AUTO_FREE char *family = must_strndup(name, strcspn(name, "_") + 1);
	struct buffer hosts = BUFFER_UP_TO(LEARNT_VALUE_MAX);

	for (size_t i = 0; i < list->count; i++) {
		const struct assignment *other = &list->items[i];
		const char *scheme = strstr(other->name, family) ? strstr(other->value, "://") : NULL;
		const char *host = scheme ? scheme + strlen("://") : other->value;
		const char *at = memrchr(host, '@', strcspn(host, "/"));

		host = at ? at + 1 : host;
		if (scheme || (strstr(other->name, family) && value_is_host_name(host)))
			buffer_printf(&hosts, "%.*s ", (int)strcspn(host, "/?# "), host);
	}
	return hosts.data;
}

static void learn_assignment(struct learning *learning, const struct assignments *list,
                             const struct assignment *assignment)
{
	if (strlen(assignment->value) < SECRET_LENGTH_MIN || value_is_ordinary(assignment->value))
		return;
	bool has_room = learning->redactor->known_count < LEARNT_COUNT_MAX;
	AUTO_FREE char *hosts = has_room ? hosts_of_family(list, assignment->name) : NULL;
	AUTO_FREE char *plain = unescaped(assignment->value);

	/* A password that is a word gives itself away only beside its name. */
	if (is_plain_word(assignment->value)) {
		learn_value(learning, assignment->name, assignment->written, hosts);
		return;
	}
	learn_value(learning, assignment->name, assignment->value, hosts);
	if (!text_equals(plain, assignment->value))
		learn_value(learning, assignment->name, plain, hosts);
}

/* "?user=me&password=…" in a URL, and "Server=db;Password=…" or "host=db password=…" in a connection string.
 */
static void learn_parameters(struct learning *learning, const struct assignments *list,
                             const struct assignment *assignment)
{
	AUTO_FREE char *copy = must_strdup(assignment->value);

	for (char *rest = copy, *part; (part = strsep(&rest, "?&;" BLANKS));) {
		AUTO_FREE char *name = must_strndup(part, strcspn(part, "="));
		char *value = part + strlen(name);

		if (*value++ == '=' &&
		    (strcasecmp(name, "pwd") == 0 || (variable_is_secret(name) && is_secret(name, value))))
			learn_assignment(learning, list,
			                 &(struct assignment){ assignment->name, value, part });
	}
}

/* Of "${NAME:-value}", which a shell's file has for what the caller may set. */
static void take_default(char *value)
{
	const char *name = text_after(value, "${");
	const char *fallback = name ? text_after(name + strspn(name, LOWER UPPER DIGITS "_"), ":-") : NULL;

	if (!fallback || !text_ends_with(fallback, "}"))
		return;
	memmove(value, fallback, strlen(fallback) + 1);
	value[strlen(value) - 1] = '\0';
}

void learn_env_file(struct learning *learning, const char *bytes, size_t length)
{
	AUTO(assignments_free) struct assignments list = { 0 };
	AUTO_FREE char *text = text_of(bytes, length);

	for (const char *line = text; *line;)
		line = next_line(take_assignment(skip_to_name(line), &list) ?: line);
	learning->left_out += list.count == ASSIGNMENTS_MAX;
	for (size_t i = 0; i < list.count; i++) {
		take_default(list.items[i].value);
		learn_url_password(learning, list.items[i].name, list.items[i].value);
		if (!strcasestr(list.items[i].name, "PUBLIC"))
			learn_parameters(learning, &list, &list.items[i]);
		if (is_secret(list.items[i].name, list.items[i].value))
			learn_assignment(learning, &list, &list.items[i]);
	}
}

/* As in `machine host login me password s3cr3t`, a line may hold its secret as one word among others. */
static void learn_line(struct learning *learning, char *line, size_t number)
{
	AUTO_FREE char *name = must_format("line %zu", number);

	line = text_trim(line);
	/* Headers such as "[default]" and "-----BEGIN", and comments. */
	if (strlen(line) < KEY_LENGTH_MIN || strchr("[#", *line) || text_after(line, "-----"))
		return;
	learn_url_password(learning, name, line);
	learn_value(learning, name, line, NULL);
	for (char *word; (word = strsep(&line, BLANKS));)
		if (strlen(word) >= KEY_LENGTH_MIN && mixes_letters_and_digits(word) &&
		    !value_is_host_name(word))
			learn_value(learning, name, word, NULL);
}

/* One line of JSON may hold many members. */
static const char *take_members(const char *line, struct assignments *list)
{
	const char *end = line + strcspn(line, "\r\n"), *last = NULL;

	for (const char *at = line; at && at < end && (at = memchr(at, '"', (size_t)(end - at)));) {
		const char *after = take_assignment(at, list);

		last = after ?: last;
		at = after ?: at + 1;
	}
	return last;
}

void learn_secret_file(struct learning *learning, const char *bytes, size_t length)
{
	AUTO(assignments_free) struct assignments list = { 0 };
	AUTO_FREE char *text = text_of(bytes, length);
	const char *counted = text;
	size_t number = 1;

	for (const char *line = text, *end; *line; line = next_line(end ?: line)) {
		const char *start = skip_to_name(line);

		end = *start && strchr("{[\"", *start) ? take_members(start, &list)
		                                       : take_assignment(start, &list);
		for (; counted < line; counted++)
			number += *counted == '\n';
		AUTO_FREE char *copy = must_strndup(line, end ? 0 : strcspn(line, "\r\n"));
		learn_line(learning, copy, number);
	}
	learning->left_out += list.count == ASSIGNMENTS_MAX;
	for (size_t i = 0; i < list.count; i++) {
		const char *name = list.items[i].name, *value = list.items[i].value;

		learn_url_password(learning, name, value);
		if (is_secret(name, value) ||
		    (strlen(value) >= NAMED_FILE_VALUE_MIN && !value_is_host_name(value) &&
		     !strstr(value, "://") && *value != '/'))
			learn_assignment(learning, &list, &list.items[i]);
	}
	/* The user's word counts for more than the looks of a value. */
	for (size_t i = 0, before = learning->found; before == 0 && i < list.count; i++)
		learn_value(learning, list.items[i].name, list.items[i].written, NULL);
}
