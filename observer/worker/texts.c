#include "observer/worker/texts.h"

#include <string.h>
#include <sys/un.h>

#include "common/cleanup.h"
#include "common/memory.h"
#include "common/text.h"

static char *finish_path(struct buffer *path)
{
	return path->length > 0 ? path->data : (buffer_free(path), must_strdup("/"));
}

char *take_path(struct cursor *texts)
{
	const char *reversed = cursor_text(texts);
	size_t end = strlen(reversed);
	struct buffer path = BUFFER_UP_TO(end + sizeof(PATH_CUT_MARK));

	if (!text_equals(reversed, "/") && !text_ends_with(reversed, "//"))
		buffer_append_text(&path, PATH_CUT_MARK);
	while (end > 0) {
		const char *slash = memrchr(reversed, '/', end);
		size_t start = slash ? (size_t)(slash - reversed) + 1 : 0;

		if (start < end) {
			buffer_append_char(&path, '/');
			buffer_append(&path, reversed + start, end - start);
		}
		end = slash ? start - 1 : 0;
	}
	return finish_path(&path);
}

char *path_from(const char *folder, const char *name)
{
	struct buffer path = BUFFER_UP_TO(strlen(folder) + strlen(name) + 2);
	/* The folder is the kernel's own path, so none of it is a symlink. */
	bool is_exact = true;

	if (name[0] != '/' && !text_equals(folder, "/"))
		buffer_append_text(&path, folder);
	for (size_t length; *(name += strspn(name, "/")); name += length) {
		length = strcspn(name, "/");
		if (length == 1 && name[0] == '.')
			continue;
		if (length == 2 && name[0] == '.' && name[1] == '.' && is_exact) {
			const char *slash = strrchr(buffer_text(&path), '/');

			if (slash)
				buffer_truncate(&path, (size_t)(slash - path.data));
			continue;
		}
		is_exact = false;
		buffer_append_char(&path, '/');
		buffer_append(&path, name, length);
	}
	return finish_path(&path);
}

char *entry_in(const char *folder, const char *name)
{
	size_t end = strlen(name);

	while (end > 0 && name[end - 1] == '/')
		end--;
	const char *slash = memrchr(name, '/', end);
	const char *start = slash ? slash + 1 : name;
	AUTO_FREE char *last = must_strndup(start, (size_t)(name + end - start));
	return path_from(folder, last);
}

bool read_inet_address(const struct socket_address *raw, struct address *address, uint16_t *port)
{
	union {
		struct sockaddr_in ipv4;
		struct sockaddr_in6 ipv6;
	} as;

	memcpy(&as, raw->bytes, sizeof(as));
	if (as.ipv4.sin_family == AF_INET && raw->length >= sizeof(as.ipv4))
		*address = address_from_ipv4(&as.ipv4.sin_addr);
	else if (as.ipv6.sin6_family == AF_INET6 &&
	         raw->length >= offsetof(struct sockaddr_in6, sin6_scope_id))
		memcpy(address->bytes, &as.ipv6.sin6_addr, sizeof(address->bytes));
	else
		return false;
	*port = ntohs(as.ipv4.sin_port);
	return true;
}

char *read_unix_address(const struct socket_address *raw)
{
	const size_t start = offsetof(struct sockaddr_un, sun_path);
	const char *name = (const char *)raw->bytes + start;

	if (raw->length <= start || raw->length > sizeof(raw->bytes))
		return must_strdup("");
	size_t length = raw->length - start;
	if (name[0])
		return must_strndup(name, length);
	char *abstract = must_calloc(length + 1, 1);
	for (size_t i = 0; i < length; i++)
		abstract[i] = name[i] ? name[i] : '@';
	return abstract;
}

char *take_named_path(struct cursor *texts, char *(*join)(const char *folder, const char *name))
{
	AUTO_FREE char *folder = take_path(texts);

	return join(folder, cursor_text(texts));
}
