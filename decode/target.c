#include "decode/target.h"

#include <ctype.h>
#include <string.h>

#include "common/alert.h"
#include "common/cleanup.h"
#include "common/text.h"
#include "common/units.h"
#include "decode/fields.h"

/* Room for a long login before the longest name. */
#define AUTHORITY_MAX 2048

static const char *after_scheme(const char *text)
{
	const char *rest = text_after(text + strcspn(text, ":/"), "://");

	return rest ? rest : text;
}

/* Cuts the port off "host:port" or "[address]:port", in place, and returns the host. */
static char *split_port(char *authority, uint16_t *port)
{
	char *bracket = authority[0] == '[' ? strchr(authority, ']') : NULL;
	char *colon = strchr(bracket ? bracket : authority, ':');
	uint64_t number;

	if (colon && parse_number(colon + 1, UINT16_MAX, &number)) {
		*port = (uint16_t)number;
		*colon = '\0';
	}
	if (bracket)
		*bracket = '\0';
	return bracket ? authority + 1 : authority;
}

struct target_host target_host_of(const char *text)
{
	struct target_host host = { 0 };
	const char *start = after_scheme(text);
	AUTO_FREE char *authority = must_strndup(start, strcspn(start, "/?# \t"));
	char *at = strrchr(authority, '@');
	const char *name = split_port(at ? at + 1 : authority, &host.port);
	size_t length = strlen(name);

	if (length > 0 && name[length - 1] == '.')
		length--;
	for (size_t i = 0; length < sizeof(host.name) && i < length; i++)
		host.name[i] = (char)tolower((uint8_t)name[i]);
	return host;
}

/* In lower case, a token's shape might no longer be recognised, so secrets go first. */
static struct target_host redacted_host_of(const struct connection *connection, const char *authority)
{
	AUTO_FREE char *copy = must_strndup(authority, AUTHORITY_MAX);

	host_name_blot(connection->decoder->config.redactor, copy);
	return target_host_of(copy);
}

struct target target_of(const struct connection *connection, const struct buffer *request_fields)
{
	const struct decode_origin *origin = &connection->origin;
	const char *authority = fields_get(request_fields, ":authority");
	struct target target = {
		.method = fields_get(request_fields, ":method"),
		.scheme = origin->tls ? "https" : "http",
		.path = fields_get(request_fields, ":path"),
	};

	/* A request to a proxy names the whole URL. */
	if (target.path && after_scheme(target.path) != target.path) {
		authority = after_scheme(target.path);
		target.scheme = strncasecmp(target.path, "https:", strlen("https:")) == 0 ? "https" : "http";
		target.path = authority + strcspn(authority, "/?");
	}
	const char *names[] = { authority, fields_get(request_fields, "host"), origin->sni, origin->host };
	for (size_t i = 0; i < COUNT_OF(names); i++) {
		if (names[i]) {
			target.host = redacted_host_of(connection, names[i]);
			break;
		}
	}
	return target;
}
