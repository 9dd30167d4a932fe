#include "common/path.h"

#include <stdio.h>
#include <string.h>

#include "common/memory.h"
#include "common/text.h"

bool path_is_within(const char *path, const char *tree)
{
	const char *rest = text_after(path, tree);

	return rest && (*rest == '\0' || *rest == '/' || text_equals(tree, "/"));
}

bool path_is_beneath(const char *path, const char *tree)
{
	return path_is_within(path, tree) && !text_equals(path, tree);
}

static int rank_in_path(char byte)
{
	return byte == '/' ? 1 : byte ? (unsigned char)byte + 1 : 0;
}

int path_compare(const char *a, const char *b)
{
	while (*a && *a == *b)
		a++, b++;
	return rank_in_path(*a) - rank_in_path(*b);
}

bool path_is_dot_entry(const char *name)
{
	return text_equals(name, ".") || text_equals(name, "..");
}

const char *path_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

char *path_join(const char *directory, const char *name)
{
	if (name[0] == '/')
		return must_strdup(name);
	char *path = must_resize(NULL, strlen(directory) + strlen(name) + sizeof("/"), 1);

	stpcpy(stpcpy(stpcpy(path, directory), text_ends_with(directory, "/") ? "" : "/"), name);
	return path;
}

char *path_parent(const char *path)
{
	const char *slash = strrchr(path, '/');

	if (!slash)
		return must_strdup(".");
	return must_strndup(path, slash == path ? 1 : (size_t)(slash - path));
}

char *path_abbreviate(const char *path, const char *home)
{
	if (home && strlen(home) > 1 && path_is_within(path, home))
		return must_format("~%s", path + strlen(home));
	return must_strdup(path);
}

struct fd_path path_of_fd(int fd)
{
	struct fd_path path;

	snprintf(path.text, sizeof(path.text), "/proc/self/fd/%d", fd);
	return path;
}
