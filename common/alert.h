/* How an event says that it carried a secret. It never holds the value. */
#pragma once

#include "common/json.h"

/* One item of `alerts` or of `redacted`. */
void alert_put(struct json_writer *event, const struct secret *secret, const char *place);

/* Overwrites with asterisks each secret in a host's name, in whatever case and labels it is spelled. */
void host_name_blot(const struct redactor *redactor, char *name);
/* Writes `host` in that way, and `alerts` if that hid a secret: whoever serves the name gets to read it.
 * Returns whether anything was hidden. Then no other field, such as a hint, may hold the name. */
bool event_put_host(struct json_writer *event, const char *name);
