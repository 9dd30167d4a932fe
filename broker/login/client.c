#include "broker/login/client.h"

#include <sys/epoll.h>
#include <sys/socket.h>

#include "common/cleanup.h"
#include "common/json_view.h"
#include "common/message.h"
#include "common/secret_spellings.h"

static void ask_next(struct login_client *client)
{
	if (client->is_asking || !(client->wants_renewal || client->wants_token))
		return;
	client->question.is_renewal = client->wants_renewal;
	*(client->wants_renewal ? &client->wants_renewal : &client->wants_token) = false;
	client->is_asking = true;
	/* If the keeper is gone, its socket says so again, and that is the answer. */
	if (message_send(client->keeper.fd, &client->question, sizeof(client->question), NULL, 0) < 0)
		(void)loop_change(client->loop, &client->keeper, EPOLLIN | EPOLLET);
}

static void receive(struct login_client *client, struct login_answer *answer)
{
	struct error error;

	if (message_receive(client->keeper.fd, answer, sizeof(*answer), NULL, 0) < 0)
		*answer = (struct login_answer){ .is_renewal = client->question.is_renewal,
			                         .problem = "the process that keeps the login has died" };
	if (!answer->access_token[0])
		return;
	client->token_hash = text_hash(answer->access_token, strlen(answer->access_token));
	if (credentials_set(client->credentials, CREDENTIAL_LOGIN, client->credentials->login->agent,
	                    answer->access_token, &error) < 0)
		snprintf(answer->problem, sizeof(answer->problem), "%.500s", error.text);
}

static void on_answer(struct watch *watch, uint32_t epoll_events)
{
	static struct login_answer answer;
	struct login_client *client = watch->context;

	(void)epoll_events;
	receive(client, &answer);
	client->listener(client->context, &answer);
	client->is_asking = false;
	ask_next(client);
}

int login_client_open(struct login_client *client, struct error *error)
{
	AUTO_FREE struct login_answer *answer = must_calloc(1, sizeof(*answer));

	client->keeper.handler = on_answer;
	client->keeper.context = client;
	receive(client, answer);
	if (answer->problem[0])
		return FAIL(error, EIO, "%s", answer->problem);

	int r = loop_add(client->loop, &client->keeper, EPOLLIN | EPOLLET);
	return r < 0 ? FAIL(error, -r, "cannot watch the login's keeper: %s", strerror(-r)) : 0;
}

void login_ask_token(struct login_client *client)
{
	client->wants_token = true;
	ask_next(client);
}

/* A member of a JSON object or a form, as a new string: empty if there is none. */
static char *parameter_of(const char *body, const char *name)
{
	AUTO(buffer_free) struct buffer value = BUFFER_UP_TO(strlen(body));
	struct view object = view_of(body, strlen(body));

	if (view_is_object(object)) {
		view_append_text(view_get(object, name), &value);
		return must_strdup(buffer_text(&value));
	}
	for (const char *pair = body; *pair; pair += strcspn(pair, "&"), pair += *pair == '&') {
		const char *rest = text_after(pair, name);

		if (rest && *rest == '=' && value.length == 0)
			buffer_append(&value, rest + 1, strcspn(rest + 1, "&"));
	}
	return percent_decode(buffer_text(&value));
}

/* Nothing else of the jail's reaches the keeper, and this needs no escaping. */
static bool copy_client_field(char field[LOGIN_CLIENT_FIELD_SIZE], const char *body, const char *name)
{
	static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._~";
	AUTO_FREE char *value = parameter_of(body, name);

	if (strlen(value) >= LOGIN_CLIENT_FIELD_SIZE || value[strspn(value, allowed)])
		return false;
	snprintf(field, LOGIN_CLIENT_FIELD_SIZE, "%s", value);
	return true;
}

bool login_ask_renewal(struct login_client *client, const char *body)
{
	AUTO_FREE char *grant = parameter_of(body, "grant_type"),
	               *token = parameter_of(body, "refresh_token");
	struct login_question question = client->question;

	if (!text_equals(grant, "refresh_token") ||
	    !text_equals(token, placeholder_of(client->credentials->login->agent).text) ||
	    !copy_client_field(question.client_id, body, "client_id") ||
	    !copy_client_field(question.client_secret, body, "client_secret"))
		return false;
	/* A renewal that is under way answers this request too. */
	if (client->is_asking && client->question.is_renewal)
		return true;
	client->question = question;
	client->wants_renewal = true;
	ask_next(client);
	return true;
}

void login_note_rejection(struct login_client *client)
{
	client->question.rejected = client->token_hash;
}
