/* Placing a file whose path is too long for the kernel to tell. */
#pragma once

#include "launcher/gate/files/paths.h"

/* Gives the path of the deepest folder above the file that has one. No rule can name anything between the
 * two, so what holds for that folder holds for the file. `argument` is how the caller named it. */
int deep_path_ancestor(struct call *call, int fd, const struct path_argument *argument, char path[PATH_MAX]);
