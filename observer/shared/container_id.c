#include "observer/shared/container_id.h"

#include <fcntl.h>
#include <string.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/memory.h"
#include "common/text.h"

#define ID_LENGTH (CONTAINER_ID_SIZE - 1)
#define CONTAINERD_TASKS "containerd/io.containerd.runtime.v2.task/"
#define CONTAINER_LISTS "/var/lib/containers/storage/overlay-containers/"

/* What stands before the id in a cgroup's name. With systemd's driver, ".scope" follows it. */
static const char *const cgroup_prefixes[] = {
	"", "docker-", "cri-containerd-", "nerdctl-", "crio-", "libpod-", "libpod-payload-",
};

/* One without `after_id` is a list of containers. The volatile one has CRI-O's, and Podman's with --rm. */
static const struct runtime_file {
	const char *before_id, *after_id;
} runtime_files[] = {
	{ "/var/lib/docker/containers/", "/config.v2.json" },
	{ "/run/" CONTAINERD_TASKS "k8s.io/", "/config.json" },
	{ "/run/" CONTAINERD_TASKS "default/", "/config.json" },
	{ "/run/k3s/" CONTAINERD_TASKS "k8s.io/", "/config.json" },
	{ CONTAINER_LISTS "containers.json", NULL },
	{ CONTAINER_LISTS "volatile-containers.json", NULL },
};

static bool is_id_component(const char *text)
{
	if (!text || strspn(text, "0123456789abcdef") != ID_LENGTH)
		return false;
	const char *end = text_after(text + ID_LENGTH, ".scope") ?: text + ID_LENGTH;
	return *end == '\0' || *end == '/';
}

bool container_id_of(const char *cgroup, char id[CONTAINER_ID_SIZE])
{
	for (const char *slash = strchr(cgroup, '/'); slash; slash = strchr(slash + 1, '/')) {
		/* A runtime that does not use systemd's driver takes SLICE:RUNTIME:ID for a name. */
		const char *colon = memrchr(slash + 1, ':', strcspn(slash + 1, "/"));

		for (size_t i = 0; i < COUNT_OF(cgroup_prefixes); i++) {
			const char *digits = text_after((colon ?: slash) + 1, cgroup_prefixes[i]);

			if (is_id_component(digits)) {
				*(char *)mempcpy(id, digits, ID_LENGTH) = '\0';
				return true;
			}
		}
	}
	id[0] = '\0';
	return false;
}

/* A search for bytes, since root parses no JSON. */
static bool list_mentions(int list, const char *id)
{
	AUTO(buffer_free) struct buffer bytes = BUFFER_UP_TO(RUNTIME_FILE_MAX);
	AUTO_FREE char *quoted = must_format("\"%s\"", id);

	return read_all(list, &bytes) == 0 && strstr(buffer_text(&bytes), quoted) &&
	       lseek(list, 0, SEEK_SET) == 0;
}

int container_open_runtime_file(const char *id)
{
	for (const struct runtime_file *file = runtime_files; file < runtime_files + COUNT_OF(runtime_files);
	     file++) {
		AUTO_FREE char *path = file->after_id
		                               ? must_format("%s%s%s", file->before_id, id, file->after_id)
		                               : must_strdup(file->before_id);
		AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

		if (fd >= 0 && (file->after_id || list_mentions(fd, id)))
			return take_fd(&fd);
	}
	return -ENOENT;
}
