/* The broker's end of the talk with the keeper. One question is out at a time, so neither end ever blocks. */
#pragma once

#include "broker/credentials.h"
#include "broker/login/keeper.h"
#include "common/loop.h"

struct login_client {
	struct watch keeper;
	struct loop *loop;
	struct credentials *credentials;
	/* Gets each answer, once the credentials have its token. */
	void (*listener)(void *context, const struct login_answer *answer);
	void *context;

	struct login_question question;
	bool is_asking, wants_token, wants_renewal;
	uint64_t token_hash;
};

/* Set the first five fields. It waits for the keeper's first answer. */
int login_client_open(struct login_client *client, struct error *error);
/* The file is read again for each request, since another session may have changed it. */
void login_ask_token(struct login_client *client);
/* `body` is the agent's request to the token endpoint. False if that is not a renewal of this login. */
bool login_ask_renewal(struct login_client *client, const char *body);
void login_note_rejection(struct login_client *client);
