#include "observer/core/objects.h"

#include <fcntl.h>
#include <string.h>

#include "common/memory.h"
#include "common/text.h"

struct shared_map {
	char *name;
	int fd;
};

static struct shared_map *shared_maps;
static size_t shared_map_count;

struct bpf_object *object_open(const char *name, const char *start, const char *end, struct error *error)
{
	LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = name);
	struct bpf_object *object = bpf_object__open_mem(start, (size_t)(end - start), &options);

	if (!object)
		error_set_errno(error, "cannot open the BPF object '%s'", name);
	return object;
}

int object_map(const char *name)
{
	for (size_t i = 0; i < shared_map_count; i++)
		if (text_equals(shared_maps[i].name, name))
			return shared_maps[i].fd;
	return -ENOENT;
}

static int share_map(const struct bpf_map *map)
{
	if (bpf_map__is_internal(map) || object_map(bpf_map__name(map)) >= 0)
		return 0;
	int fd = fcntl(bpf_map__fd(map), F_DUPFD_CLOEXEC, 0);
	if (fd < 0)
		return negative_errno();
	shared_maps = must_grow(shared_maps, shared_map_count, sizeof(*shared_maps));
	shared_maps[shared_map_count++] = (struct shared_map){ must_strdup(bpf_map__name(map)), fd };
	return 0;
}

int object_load(struct bpf_object *object, struct error *error)
{
	struct bpf_map *map;
	int r = 0;

	bpf_object__for_each_map(map, object) {
		int fd = object_map(bpf_map__name(map));

		if (r == 0 && fd >= 0)
			r = bpf_map__reuse_fd(map, fd);
	}
	if (r == 0)
		r = bpf_object__load(object);
	bpf_object__for_each_map(map, object) {
		if (r == 0)
			r = share_map(map);
	}
	if (r < 0)
		error_set(error, "the kernel did not load the BPF object '%s': %s", bpf_object__name(object),
		          strerror(-r));
	return r;
}
