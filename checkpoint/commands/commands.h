/* Each command returns an exit status, or -errno with an error. argv[0] is its name. */
#pragma once

#include "common/places.h"

int command_diff(char *const *argv, const struct places *places, struct error *error);
int command_undo(char *const *argv, const struct places *places, struct error *error);
int command_prune(char *const *argv, const struct places *places, struct error *error);
/* For the launcher alone: see common/checkpoint_protocol.h. */
int command_keep(char *const *argv, const struct places *places, struct error *error);
int command_vouch(char *const *argv, const struct places *places, struct error *error);
