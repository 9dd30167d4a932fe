#include "policy/host.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "common/cleanup.h"
#include "common/memory.h"
#include "common/text.h"
#include "common/units.h"

#define LABEL_LENGTH_MAX 63

bool host_name_normalize(const char *bytes, size_t length, char name[HOST_NAME_SIZE])
{
	size_t label = 0;

	if (length > 0 && bytes[length - 1] == '.')
		length--;
	if (length == 0 || length >= HOST_NAME_SIZE)
		return false;
	for (size_t i = 0; i < length; i++) {
		unsigned char byte = (unsigned char)bytes[i];

		if (byte == '.' && i > label)
			label = i + 1;
		else if (!(isalnum(byte) || byte == '-' || byte == '_') || i - label >= LABEL_LENGTH_MAX)
			return false;
		name[i] = (char)tolower(byte);
	}
	name[length] = '\0';

	/* Resolvers read "127.1" and "0x7f000001" as addresses, so they are not names. */
	const char *hex = text_after(name + label, "0x");
	const char *digits = hex ? hex : name + label;
	return digits[strspn(digits, hex ? "0123456789abcdef" : "0123456789")] != '\0';
}

/* Cuts ":PORT" off `text`, and the brackets of "[::1]". Returns the host part, or NULL. */
static char *split_port(char *text, const char **port)
{
	char *colon = strchr(text, ':');

	*port = NULL;
	if (text[0] == '[') {
		char *end = strchr(++text, ']');

		if (!end || (end[1] != '\0' && end[1] != ':'))
			return NULL;
		*end = '\0';
		if (end[1] == ':')
			*port = end + 2;
	} else if (colon && !strchr(colon + 1, ':')) {
		*colon = '\0';
		*port = colon + 1;
	}
	return text;
}

static bool parse_network(char *text, struct host_pattern *pattern)
{
	char *slash = strchr(text, '/');
	uint64_t width = strchr(text, ':') ? 128 : 32, bits = width;

	if (slash) {
		*slash = '\0';
		if (!parse_number(slash + 1, width, &bits))
			return false;
	}
	pattern->kind = HOST_NETWORK;
	pattern->prefix = (unsigned)(128 - width + bits);
	return address_parse(text, &pattern->network);
}

static bool parse_host(char *host, struct host_pattern *pattern)
{
	const char *suffix = text_after(host, "*.");
	const char *name = suffix ? suffix : host;

	if (text_equals(host, "*")) {
		pattern->kind = HOST_ANY;
		return true;
	}
	if (!host_name_normalize(name, strlen(name), pattern->name)) {
		pattern->name[0] = '\0';
		return parse_network(host, pattern);
	}
	pattern->kind = suffix                                    ? HOST_SUFFIX
	                : text_equals(pattern->name, "localhost") ? HOST_LOCALHOST
	                                                          : HOST_NAME;
	return true;
}

int host_pattern_parse(const char *text, struct host_pattern *pattern, struct error *error)
{
	AUTO_FREE char *copy = must_strdup(text);
	const char *port_text;
	uint64_t port = 0;

	*pattern = (struct host_pattern){ 0 };
	if (strstr(text, "://"))
		return FAIL(error, EINVAL, "give the host alone, not a URL");
	char *host = split_port(copy, &port_text);
	if (!host || !parse_host(host, pattern))
		return FAIL(error, EINVAL, "'%s' is not a name, *.suffix, address, CIDR or '*'", text);
	if (port_text && (!parse_number(port_text, UINT16_MAX, &port) || port == 0))
		return FAIL(error, EINVAL, "the port in '%s' is not a number from 1 to 65535", text);
	pattern->port = (uint16_t)port;
	return 0;
}

int host_pattern_parse_url(const char *url, struct host_pattern *pattern, struct error *error)
{
	const char *separator = strstr(url, "://");
	const char *authority = separator ? separator + 3 : url;
	size_t length = strcspn(authority, "/?#");
	const char *at = memrchr(authority, '@', length);
	const char *start = at ? at + 1 : authority;
	AUTO_FREE char *host = must_strndup(start, length - (size_t)(start - authority));

	/* The message leaves the URL out, since it may hold a password. */
	if (strchr(host, '*') || host_pattern_parse(host, pattern, error) < 0)
		return FAIL(error, EINVAL, "the value is not a URL with a host");
	if (pattern->port == 0)
		pattern->port =
		        strncasecmp(url, "https:", 6) == 0 || strncasecmp(url, "wss:", 4) == 0 ? 443 : 80;
	return 0;
}

static char *format_host(const struct host_pattern *pattern)
{
	char address[INET6_ADDRSTRLEN];

	if (pattern->kind == HOST_ANY)
		return must_strdup("*");
	if (pattern->kind != HOST_NETWORK)
		return must_format("%s%s", pattern->kind == HOST_SUFFIX ? "*." : "", pattern->name);
	address_format(&pattern->network, address);
	if (pattern->prefix == 128)
		return must_strdup(address);
	if (!address_is_ipv4(&pattern->network))
		return must_format("%s/%u", address, pattern->prefix);
	if (pattern->prefix < 96)
		return must_format("::ffff:%s/%u", address, pattern->prefix);
	return must_format("%s/%u", address, pattern->prefix - 96);
}

char *host_pattern_format(const struct host_pattern *pattern)
{
	AUTO_FREE char *host = format_host(pattern);

	if (pattern->port == 0)
		return take_pointer(&host);
	return must_format(strchr(host, ':') ? "[%s]:%u" : "%s:%u", host, pattern->port);
}

static bool is_subdomain(const char *name, const char *domain)
{
	size_t length = strlen(name), domain_length = strlen(domain);

	return length > domain_length && name[length - domain_length - 1] == '.' &&
	       text_ends_with(name, domain);
}

bool host_pattern_matches_name(const struct host_pattern *pattern, const char *name)
{
	switch (pattern->kind) {
	case HOST_ANY:
		return true;
	case HOST_SUFFIX:
		return is_subdomain(name, pattern->name);
	case HOST_NAME:
	case HOST_LOCALHOST:
		return text_equals(name, pattern->name);
	default:
		return false;
	}
}

bool host_pattern_matches_address(const struct host_pattern *pattern, const struct address *address)
{
	if (pattern->kind == HOST_LOCALHOST)
		return address_kind(address) == ADDRESS_LOOPBACK;
	if (pattern->kind != HOST_NETWORK)
		return false;

	struct address destination = address_destination(address);
	if (pattern->prefix == 128) {
		struct address named = address_destination(&pattern->network);
		return address_equals(&destination, &named);
	}
	/* ::/0 holds the mapped form of every IPv4 address, but nobody who writes it means those. */
	if (address_is_ipv4(address) && pattern->prefix < 96)
		return false;
	return address_in_network(address, &pattern->network, pattern->prefix) ||
	       address_in_network(&destination, &pattern->network, pattern->prefix);
}
