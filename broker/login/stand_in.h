/* Fills the folder that the jail gets in place of the agent's own.
 *
 * A rule cannot close one file of a folder that it grants, and a mount that covers the file is lost when an
 * unconfined session renames a new one over it. So the real folder is not granted at all, only what is in it.
 */
#pragma once

#include "broker/credentials.h"

int stand_in_fill(const struct credentials *credentials, int stand_in, struct error *error);
