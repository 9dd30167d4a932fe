#include <fcntl.h>
#include <string.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/path.h"
#include "common/proc.h"
#include "common/text.h"
#include "launcher/confine/cgroup.h"

#define MOUNTINFO_SIZE_MAX ((size_t)64 << 20)

/* mountinfo writes a space as \040. */
static char *unescape(char *text)
{
	char *out = text;

	for (const char *in = text; *in; out++) {
		if (in[0] == '\\' && strspn(in + 1, "01234567") >= 3) {
			*out = (char)((in[1] - '0') << 6 | (in[2] - '0') << 3 | (in[3] - '0'));
			in += 4;
		} else {
			*out = *in++;
		}
	}
	*out = '\0';
	return text;
}

static void note_mount(struct cgroup_tree *tree, char *line)
{
	const char *type = strstr(line, " - cgroup");
	char *fields[5];

	if (!type)
		return;
	bool is_version_2 = text_after(type, " - cgroup2 ");
	for (size_t i = 0; i < COUNT_OF(fields); i++)
		if (!(fields[i] = strsep(&line, " ")))
			return;
	const char *root = unescape(fields[3]), *place = unescape(fields[4]);
	strings_add(&tree->all_mounts, place);
	if (!is_version_2 || tree->mount || !tree->own_name || !path_is_within(tree->own_name, root))
		return;

	const char *below = tree->own_name + (text_equals(root, "/") ? 0 : strlen(root));
	tree->mount = must_strdup(place);
	tree->own_folder = must_format("%s%s", place, text_equals(below, "/") ? "" : below);
}

void cgroup_tree_find(struct cgroup_tree *tree)
{
	AUTO(buffer_free) struct buffer text = BUFFER_UP_TO(MOUNTINFO_SIZE_MAX);

	*tree = (struct cgroup_tree){ .own_name = proc_read_cgroup(AT_FDCWD, "/proc/self/cgroup") };
	(void)read_file_at(AT_FDCWD, "/proc/self/mountinfo", &text);
	for (char *rest = text.data, *line; (line = strsep(&rest, "\n"));)
		note_mount(tree, line);
}

void cgroup_tree_free(struct cgroup_tree *tree)
{
	free(tree->mount);
	free(tree->own_folder);
	free(tree->own_name);
	strings_free(&tree->all_mounts);
}
