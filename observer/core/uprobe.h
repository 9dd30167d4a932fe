/* Puts the TLS programs into single processes, and takes them out when those end.
 *
 * A probe is placed by descriptor and offset. Nothing here reads the file, and the kernel writes its
 * breakpoints only into the one process that is named. */
#pragma once

#include <bpf/libbpf.h>
#include <sys/types.h>

#include "common/error.h"
#include "observer/shared/requests.h"

/* How many pairs of a process and a file one run may have probed at a time. */
#define UPROBE_ATTACHMENTS_MAX 1024

/* Once, before any set. The object's other programs are the caller's to attach. NULL on failure. */
struct bpf_object *uprobes_load(struct error *error);
/* Whether placing a probe takes CAP_SYS_ADMIN here. */
bool uprobes_need_admin(void);
/* On a kernel that needs it, the tracefs in which probes are defined; otherwise -1. */
int uprobes_tracefs(void);
/* For the spawner, once that core has ended. Its breakpoints go by themselves, but definitions do not. */
void uprobes_remove_left_by(pid_t core, int its_tracefs);

/* The probes of one run, for use from one thread. It removes those of ended processes by itself. */
struct uprobe_set;

struct uprobe_set *uprobe_set_new(void);
/* Waits until every probe is gone. */
void uprobe_set_free(struct uprobe_set *set);

/* The caller has checked that `pidfd`, which is `pid`, belongs to the run and maps `file`. Both stay the
 * caller's. All the points are placed or none; a file that this process has had probed is left as it is. */
int uprobe_attach(struct uprobe_set *set, pid_t pid, int pidfd, int file, const struct probe_point *points,
                  size_t count);
