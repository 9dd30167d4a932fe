#include "observer/core/objects.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <string.h>

#include "common/memory.h"
#include "common/text.h"

struct map_shape {
	enum bpf_map_type type;
	uint32_t key_size, value_size, entries;
};

struct shared_map {
	char *name;
	/* Negative until an object that declares it has been loaded. */
	int fd;
	struct map_shape inner;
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

static struct shared_map *find_map(const char *name)
{
	for (size_t i = 0; i < shared_map_count; i++)
		if (text_equals(shared_maps[i].name, name))
			return &shared_maps[i];
	return NULL;
}

int object_map(const char *name)
{
	const struct shared_map *map = find_map(name);

	return map ? map->fd : -ENOENT;
}

int object_make_inner_map(const char *name)
{
	const struct shared_map *map = find_map(name);

	return map ? bpf_map_create(map->inner.type, "agentjail_table", map->inner.key_size,
	                            map->inner.value_size, map->inner.entries, NULL)
	           : -ENOENT;
}

/* Before loading, which makes libbpf forget what a map of maps holds. */
static void declare_map(struct bpf_map *map)
{
	struct shared_map shared = { .fd = -ENOENT };

	if (bpf_map__is_internal(map) || find_map(bpf_map__name(map)))
		return;
	const struct bpf_map *inner = bpf_map__inner_map(map);
	if (inner)
		shared.inner = (struct map_shape){ bpf_map__type(inner), bpf_map__key_size(inner),
			                           bpf_map__value_size(inner), bpf_map__max_entries(inner) };
	shared.name = must_strdup(bpf_map__name(map));
	shared_maps = must_grow(shared_maps, shared_map_count, sizeof(*shared_maps));
	shared_maps[shared_map_count++] = shared;
}

static int share_map(const struct bpf_map *map)
{
	struct shared_map *shared = find_map(bpf_map__name(map));

	if (!shared || shared->fd >= 0)
		return 0;
	shared->fd = fcntl(bpf_map__fd(map), F_DUPFD_CLOEXEC, 0);
	return shared->fd < 0 ? negative_errno() : 0;
}

int object_load(struct bpf_object *object, struct error *error)
{
	struct bpf_map *map;
	int r = 0;

	bpf_object__for_each_map(map, object) {
		int fd = object_map(bpf_map__name(map));

		declare_map(map);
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
