/* Asks the user's own git for the credential of each repository, once, before the jail's command starts. */
#pragma once

#include "broker/credentials.h"

int git_fill_credentials(struct credentials *credentials, struct error *error);
