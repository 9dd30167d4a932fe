#include "broker/login/keeper.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>

#include "broker/login/endpoint.h"
#include "broker/login/file.h"
#include "common/broker_protocol.h"
#include "common/cleanup.h"
#include "common/message.h"
#include "common/path.h"
#include "common/resolve.h"
#include "common/sandbox.h"
#include "common/text.h"

/* The agents renew up to five minutes ahead. */
#define RENEW_AHEAD_SECONDS 600
/* How long a session that takes no lock is given to store the token that it won. */
#define RIVAL_WAIT_MS 500

struct keeper {
	struct login login;
	const char *path;
	int folder;
	const struct trust *trust;
	SSL_CTX *context;
	/* login.document is newer than the file, which could not be replaced. */
	bool is_unsaved;
};

static int save(struct keeper *keeper, struct replacement *replacement, struct error *error)
{
	int r = replacement_commit(replacement, keeper->login.document, keeper->login.format->file, error);

	keeper->is_unsaved = r < 0;
	return r;
}

static int load(struct keeper *keeper, struct error *error)
{
	AUTO(replacement_abandon) struct replacement replacement = { 0 };

	if (!keeper->is_unsaved)
		return login_file_read(&keeper->login, keeper->folder, error);
	if (replacement_prepare(&replacement, keeper->folder, keeper->login.format->file, error) == 0)
		(void)save(keeper, &replacement, error);
	return 0;
}

static bool needs_renewal(const struct login *login, const struct login_question *question)
{
	const char *token = login_access_token(login);
	int64_t expiry = login_expiry(login);

	return token && login_refresh_token(login) &&
	       (text_hash(token, strlen(token)) == question->rejected ||
	        (expiry > 0 && expiry < time(NULL) + RENEW_AHEAD_SECONDS));
}

static bool has_refresh_token(const struct login *login, const char *token)
{
	return login_refresh_token(login) && text_equals(login_refresh_token(login), token);
}

/* The file is written only with new tokens in hand, so no failure can log the user out. */
static int renew(struct keeper *keeper, const struct login_question *question, struct error *error)
{
	struct login *login = &keeper->login;
	AUTO(replacement_abandon) struct replacement replacement = { 0 };
	AUTO_FREE char *used = must_strdup(login_refresh_token(login));
	AUTO(release_json) json_t *before = json_incref(login->document);
	struct error unused;

	int r = replacement_prepare(&replacement, keeper->folder, login->format->file, error);
	if (r < 0)
		return r;
	if (!keeper->context)
		keeper->context = trust_make_context(keeper->trust);

	AUTO(release_json) json_t *reply = endpoint_renew(login, question, keeper->context, error);
	if (!reply)
		poll(NULL, 0, RIVAL_WAIT_MS);
	/* Whatever else has changed in the file meanwhile must stay. So must a new login, or a logout. */
	if (load(keeper, &unused) < 0)
		login->document = take_pointer(&before);
	if (!login->document || (login_refresh_token(login) && !has_refresh_token(login, used)))
		return 0;
	if (!login_adopt(login, reply, time(NULL)))
		return -EIO;
	(void)save(keeper, &replacement, &unused);
	return 0;
}

static int renew_if_due(struct keeper *keeper, const struct login_question *question, struct error *error)
{
	AUTO(login_lock_release) struct login_lock lock = { .folder = -1 };
	AUTO_FREE char *seen = must_strdup(login_access_token(&keeper->login) ?: "");

	if (!needs_renewal(&keeper->login, question))
		return 0;

	int r = login_lock_take(&lock, keeper->login.format, keeper->folder, keeper->path, error);
	if (r < 0 || (r = load(keeper, error)) < 0)
		return r;
	/* Whoever held the lock may have renewed it. */
	bool is_same = text_equals(login_access_token(&keeper->login) ?: "", seen);
	return is_same && needs_renewal(&keeper->login, question) ? renew(keeper, question, error) : 0;
}

static int fill_answer(const struct login *login, struct login_answer *answer, struct error *error)
{
	const char *token = login_access_token(login);

	if (!token)
		return FAIL(error, ENOENT, "there is none; log in outside the jail");
	if (strlen(token) >= sizeof(answer->access_token))
		return FAIL(error, E2BIG, "its token is over 16 KiB");
	memcpy(answer->access_token, token, strlen(token));
	if (answer->is_renewal) {
		AUTO(release_json) json_t *reply = login_reply_for_jail(login, time(NULL));

		json_dumpb(reply, answer->reply, sizeof(answer->reply) - 1, JSON_COMPACT);
	}
	return 0;
}

static int answer_question(struct keeper *keeper, const struct login_question *question,
                           struct login_answer *answer, struct error *error)
{
	int r = load(keeper, error);

	if (r >= 0 && question->is_renewal)
		r = renew_if_due(keeper, question, error);
	return r < 0 ? r : fill_answer(&keeper->login, answer, error);
}

static int write_jail_copy(const struct login *login, struct error *error)
{
	AUTO(release_json) json_t *copy = login_for_jail(login, time(NULL));
	AUTO_CLOSE int file = openat(BROKER_FD_LOGIN_FOLDER, login->format->file,
	                             O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (file < 0 || json_dumpfd(copy, file, JSON_COMPACT) < 0)
		return FAIL_ERRNO(error, "cannot write the jail's copy");
	return 0;
}

static int confine(const struct keeper *keeper, struct error *error)
{
	AUTO_FREE char *parent = path_parent(keeper->path), *resolver = resolve_to_text("/etc/resolv.conf");
	AUTO_FREE char *resolver_folder = path_parent(resolver);
	const struct sandbox_path paths[] = {
		{ .fd = keeper->folder, .rights = SANDBOX_WRITE },
		{ parent, .rights = keeper->login.format->locks[0] ? RIGHT_MAKE_DIR | RIGHT_REMOVE_DIR
		                                                   : RIGHT_READ_DIR },
		/* To look up a name. */
		{ "/etc", .rights = SANDBOX_READ },
		{ resolver_folder, .rights = SANDBOX_READ },
		{ "/usr", .rights = SANDBOX_READ },
		{ "/lib", .rights = SANDBOX_READ },
		{ "/nix/store", .rights = SANDBOX_READ },
	};
	const struct sandbox sandbox = {
		.paths = paths,
		.path_count = COUNT_OF(paths),
		.groups = SANDBOX_OPEN | SANDBOX_MODIFY | SANDBOX_MODES | SANDBOX_NETWORK | SANDBOX_LIBRARIES,
	};

	return sandbox_enter(&sandbox, error);
}

static int begin(struct keeper *keeper, struct login_answer *answer, struct error *error)
{
	keeper->folder = open(keeper->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	int r = keeper->folder < 0 ? FAIL_ERRNO(error, "cannot open its folder") : load(keeper, error);
	if (r >= 0 && login_access_token(&keeper->login) && (r = write_jail_copy(&keeper->login, error)) >= 0)
		r = fill_answer(&keeper->login, answer, error);
	for (int fd = BROKER_FD_CHANNEL; fd < BROKER_FD_END; fd++)
		close(fd);
	return r < 0 ? r : confine(keeper, error);
}

/* It ends only between two questions, so a renewal is always stored, even when the run is killed. */
static _Noreturn void keeper_main(struct keeper *keeper, int socket)
{
	static struct login_answer answer;
	struct login_question question;
	struct error error;

	prctl(PR_SET_NAME, "agentjail-login");
	for (int r = begin(keeper, &answer, &error);;
	     r = answer_question(keeper, &question, &answer, &error)) {
		if (r < 0)
			snprintf(answer.problem, sizeof(answer.problem), "the login in %.100s: %.380s",
			         keeper->path, error.text);
		if (message_send(socket, &answer, sizeof(answer), NULL, 0) < 0 ||
		    message_receive(socket, &question, sizeof(question), NULL, 0) < 0)
			break;
		question.client_id[LOGIN_CLIENT_FIELD_SIZE - 1] = '\0';
		question.client_secret[LOGIN_CLIENT_FIELD_SIZE - 1] = '\0';
		answer = (struct login_answer){ .is_renewal = question.is_renewal };
	}
	if (keeper->is_unsaved)
		(void)load(keeper, &error);
	_exit(0);
}

int keeper_start(const struct login_format *format, const char *folder, const struct trust *trust, pid_t *pid,
                 struct error *error)
{
	struct keeper keeper = { .login.format = format, .path = folder, .trust = trust };
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return FAIL_ERRNO(error, "cannot make a socket pair");
	AUTO_CLOSE int ours = ends[0], theirs = ends[1];
	*pid = fork();
	if (*pid == 0) {
		close(ours);
		keeper_main(&keeper, theirs);
	}
	return *pid < 0 ? FAIL_ERRNO(error, "cannot start a process") : take_fd(&ours);
}
