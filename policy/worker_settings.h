/* Writing the settings that an observer's worker starts from. */
#pragma once

#include "common/observer_protocol.h"
#include "policy/policy.h"

void worker_settings_add(struct buffer *settings, enum observer_setting kind, const char *const *texts,
                         size_t count);
/* `home` may be NULL. */
void worker_settings_add_run(struct buffer *settings, const char *home, const struct strings *environment,
                             const struct redactor *redactor, const struct policy *policy);
