/* Loading the BPF objects that the program carries. All of it happens before the first run. */
#pragma once

#include <bpf/libbpf.h>

#include "common/error.h"

/* Declares the bytes of bpf/NAME.bpf.c, for OBJECT_BYTES(NAME). */
#define DECLARE_OBJECT(name) extern const char bpf_##name[], bpf_##name##_end[]
#define OBJECT_BYTES(name) #name, bpf_##name, bpf_##name##_end

/* Returns NULL on failure. Programs may be switched off or retyped before object_load(). */
struct bpf_object *object_open(const char *name, const char *start, const char *end, struct error *error);
/* A map that an earlier object declared under the same name is shared with this one. */
int object_load(struct bpf_object *object, struct error *error);
/* The descriptor of a loaded map, which stays open for good; -ENOENT if there is none. */
int object_map(const char *name);
/* Makes a map of the kind that this map of maps holds, and returns its descriptor. */
int object_make_inner_map(const char *name);
