#include "launcher/gate/net/unix_name.h"

#include <stdio.h>
#include <string.h>

struct unix_name unix_name_of(const struct socket_address *address)
{
	const char *bytes = address->local.sun_path;
	size_t length = address->length > sizeof(sa_family_t) ? address->length - sizeof(sa_family_t) : 0;
	struct unix_name name = { "" };
	char *next = name.text;

	if (length > sizeof(address->local.sun_path))
		length = sizeof(address->local.sun_path);
	if (length == 0 || bytes[0] != '\0') {
		memcpy(name.text, bytes, strnlen(bytes, length));
		return name;
	}
	*next++ = '@';
	for (size_t i = 1; i < length; i++) {
		if (bytes[i] == '\0' || bytes[i] == '\\')
			next += snprintf(next, sizeof("\\x00"), "\\x%02x", bytes[i]);
		else
			*next++ = bytes[i];
	}
	return name;
}
