/* What a container's runtime calls it, from the file that the runtime keeps. */
#pragma once

#include "common/json.h"
#include "observer/shared/container_id.h"

struct container {
	/* Empty if there is no container. */
	char id[CONTAINER_ID_SIZE];
	/* NULL where the runtime's files do not tell. */
	char *name, *pod, *pod_namespace;
};

/* Both fill in the names of a container whose id is set. */
void container_parse_names(struct container *container, const char *json, size_t length);
void container_read_names(struct container *container, int runtime_file);
void container_put(const struct container *container, struct json_writer *event);
void container_free(struct container *container);
