/* The two places that runs can be sent to. `content` is prompts, replies, arguments and the like. */
#pragma once

#include "report/export/otlp_client.h"
#include "report/record/run.h"

/* Follows a live run to its end, sending each span once it is complete. */
int export_trace(struct otlp_client *client, struct run *run, bool content, struct error *error);

struct sqlite3;

/* Creates the file and its tables if need be. Close *database whether or not it succeeds. */
int database_open(struct sqlite3 **database, const char *path, struct error *error);
/* Replaces whatever the database held of this run, all at once. */
int database_store(struct sqlite3 *database, const struct run *run, bool content, struct error *error);
void database_close(struct sqlite3 **database);
