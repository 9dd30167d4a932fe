/* Which container a cgroup belongs to. No runtime is asked: the id is in the cgroup's name. */
#pragma once

#include <stdbool.h>

#define CONTAINER_ID_SIZE 65
#define RUNTIME_FILE_MAX ((size_t)16 << 20)

/* Takes the outermost on the cgroup's path, since a container can name those below its own as it likes. */
bool container_id_of(const char *cgroup, char id[CONTAINER_ID_SIZE]);
/* Returns a descriptor, and parses nothing. */
int container_open_runtime_file(const char *id);
