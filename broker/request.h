/* Judges a request, and writes the one that the server gets. No system calls.
 *
 * request_put_head() is the only place where a credential is written. */
#pragma once

#include "broker/credentials.h"
#include "broker/form.h"
#include "broker/http.h"

/* The other end of a connection, and the rules for it. */
struct destination {
	const struct policy *policy;
	const struct credentials *credentials;
	const char *host;
	uint16_t port;
	bool is_tls;
};

struct ruling {
	/* Why the request is refused, or NULL. */
	const char *refusal;
	/* An --allow-request for this path would lift the refusal. */
	bool is_grantable;
	/* Its members are NULL if the path is ambiguous, on a host where no rule is about paths. */
	struct request_path path;
	/* For Authorization, whatever the client sent. May be NULL. */
	const struct credential *added;
	bool uses_login;
	/* The agent wants its login renewed. The broker answers that itself. */
	bool renews_login;
	bool asks_websocket;
	/* The server gets a real value with this request. */
	bool presents_credential;
	/* The body is a form, on a host where the method matters. */
	bool scans_form;
	struct form_scanner form;
};

/* Whether it is the host of a repository or a registry. */
bool destination_serves_archives(const struct destination *destination);

struct ruling request_judge(const struct destination *destination, const struct http_head *head);
/* For each piece of the body, before it is sent on. Returns why the request is refused, or NULL. */
const char *request_judge_body(struct ruling *ruling, const char *bytes, size_t length);
void ruling_free(struct ruling *ruling);
/* Without `with_credentials`, it writes the request for the record, with our headers left empty. */
void request_put_head(const struct destination *destination, const struct http_head *head,
                      const struct ruling *ruling, bool with_credentials, struct buffer *out);
