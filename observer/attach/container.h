/* Which container a cgroup belongs to, and what its runtime calls it. No runtime is asked: the id is in the
 * cgroup's name, and the rest in files. */
#pragma once

#include "common/json.h"

#define CONTAINER_ID_SIZE 65

struct container {
	/* Empty if there is no container. */
	char id[CONTAINER_ID_SIZE];
	/* NULL where the runtime's files do not tell. */
	char *name, *pod, *pod_namespace;
};

/* Takes the outermost on the cgroup's path, since a container can name those below its own as it likes. */
bool container_id_of(const char *cgroup, char id[CONTAINER_ID_SIZE]);
/* Returns a descriptor, and parses nothing. */
int container_open_runtime_file(const char *id);
/* Both fill in the names of a container whose id is set. */
void container_parse_names(struct container *container, const char *json, size_t length);
void container_read_names(struct container *container, int runtime_file);
void container_put(const struct container *container, struct json_writer *event);
void container_free(struct container *container);
