/* The one request that the keeper makes: to the vendor's token endpoint. */
#pragma once

#include "broker/login/document.h"
#include "broker/login/keeper.h"

#define RENEWAL_WAIT_SECONDS 25

/* Returns the reply to a renewal that succeeded, or NULL. It goes through the user's proxy, if there is one.
 */
json_t *endpoint_renew(const struct login *login, const struct login_question *question, SSL_CTX *context,
                       struct error *error);
