/* The user's real login file, which unconfined sessions read and replace at the same time. */
#pragma once

#include "broker/login/document.h"
#include "common/error.h"

/* Leaves login->document NULL, and succeeds, if there is no file. */
int login_file_read(struct login *login, int folder, struct error *error);

/* Writing takes two steps, so that room on the disk is had before a renewal uses up the old token. */
struct replacement {
	int folder, file;
	char *name;
};

int replacement_prepare(struct replacement *replacement, int folder, const char *name, struct error *error);
int replacement_commit(struct replacement *replacement, const json_t *document, const char *name,
                       struct error *error);
void replacement_abandon(struct replacement *replacement);

/* Takes turns with other brokers, and with those of the agent's own sessions that lock at all. */
struct login_lock {
	int folder;
	char *held[PROVIDER_LIST_SIZE];
};

int login_lock_take(struct login_lock *lock, const struct login_format *format, int folder, const char *path,
                    struct error *error);
void login_lock_release(struct login_lock *lock);
