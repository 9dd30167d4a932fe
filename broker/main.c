#include <fcntl.h>
#include <malloc.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "broker/broker.h"
#include "broker/git.h"
#include "broker/login/stand_in.h"
#include "common/cleanup.h"
#include "common/file.h"
#include "common/message.h"
#include "common/observer_protocol.h"
#include "common/sandbox.h"

/* Buffers of a read's size come and go all the time, and should not go back to the kernel each time. */
#define HEAP_SLACK_BYTES (2 << 20)

struct program {
	struct broker broker;
	struct trust trust;
	struct watch launcher;
	pid_t keeper;
	bool is_dismissed;
};

static void tell_launcher(enum broker_notice_kind kind, const char *text)
{
	struct broker_notice notice = { .kind = kind };

	snprintf(notice.text, sizeof(notice.text), "%s", text);
	(void)message_send(BROKER_FD_CHANNEL, &notice, sizeof(notice), NULL, 0);
}

static int read_given(int fd, struct buffer *out, struct error *error)
{
	int r = lseek(fd, 0, SEEK_SET) < 0 ? negative_errno() : read_all(fd, out);

	return r < 0 ? FAIL(error, -r, "cannot read the run's settings: %s", strerror(-r)) : 0;
}

static int read_settings(struct broker *broker, struct error *error)
{
	AUTO(buffer_free) struct buffer settings = BUFFER_UP_TO(OBSERVER_SETTINGS_MAX);
	AUTO(buffer_free) struct buffer bindings = BUFFER_UP_TO(OBSERVER_SETTINGS_MAX);
	int r = read_given(BROKER_FD_SETTINGS, &settings, error);

	if (r < 0 || (r = read_given(BROKER_FD_BINDINGS, &bindings, error)) < 0 ||
	    (r = run_settings_parse(&broker->settings, settings.data, settings.length, error)) < 0)
		return r;
	return credentials_parse(&broker->credentials, bindings.data, bindings.length, error);
}

static int start_login(struct program *program, struct error *error)
{
	struct broker *broker = &program->broker;
	const struct credentials *credentials = &broker->credentials;

	if (!credentials->login)
		return 0;

	int r = stand_in_fill(credentials, BROKER_FD_LOGIN_FOLDER, error);
	if (r < 0 || (r = keeper_start(credentials->login, credentials->login_folder, &program->trust,
	                               &program->keeper, error)) < 0)
		return r;
	broker->login = (struct login_client){ .keeper.fd = r,
		                               .loop = broker->loop,
		                               .credentials = &broker->credentials,
		                               .listener = sessions_resume,
		                               .context = broker };
	return login_client_open(&broker->login, error);
}

static int make_authority(struct program *program, struct error *error)
{
	const struct policy *policy = &program->broker.settings.policy;
	AUTO(strings_free) struct strings names = { 0 };

	for (size_t i = 0; i < policy->count; i++) {
		const struct rule *rule = policy->rules[i];
		bool is_brokered =
		        rule->key == KEY_BROKER_HOST || rule->key == KEY_REQUEST || rule->key == KEY_GIT;

		if (is_brokered && !strings_contain(&names, rule->host->name))
			strings_add(&names, rule->host->name);
	}

	int r = authority_make(&program->broker.authority, &names, error);
	return r < 0 ? r
	             : trust_write_for_jail(&program->trust, &program->broker.authority,
	                                    BROKER_FD_TRUST_FOLDER, error);
}

/* Only at a file's end, so that what is in the record stays as it is. */
static int allow_appending(scmp_filter_ctx filter)
{
	return seccomp_rule_add(
	        filter, SCMP_ACT_ALLOW, SCMP_SYS(openat), 1,
	        SCMP_A2(SCMP_CMP_MASKED_EQ, O_ACCMODE | O_APPEND | O_TRUNC | O_PATH, O_WRONLY | O_APPEND));
}

static int confine(struct error *error)
{
	static const int calls[] = { SCMP_SYS(setsockopt), SCMP_SYS(wait4) };

	(void)mkdirat(BROKER_FD_RUN_FOLDER, DECODE_BODIES_FOLDER, 0700);
	AUTO_CLOSE int bodies =
	        openat(BROKER_FD_RUN_FOLDER, DECODE_BODIES_FOLDER, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	if (bodies < 0)
		return FAIL_ERRNO(error, "cannot make the run's folder of bodies");
	for (int fd = BROKER_FD_SETTINGS; fd < BROKER_FD_END; fd++)
		close(fd);

	const struct sandbox sandbox = {
		.paths = &(struct sandbox_path){ .fd = bodies, .rights = RIGHT_WRITE_FILE | RIGHT_MAKE_REG },
		.path_count = 1,
		.groups = SANDBOX_EVENTS,
		.calls = calls,
		.call_count = COUNT_OF(calls),
		.add_rules = allow_appending,
	};
	return sandbox_enter(&sandbox, error);
}

/* Once git has had the terminal: out of the job, and holding none of its pipes. */
static int leave_job(struct error *error)
{
	AUTO_CLOSE int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
	struct rlimit files;

	setsid();
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (dup2(nothing, fd) < 0 || chdir("/") < 0)
			return FAIL_ERRNO(error, "cannot leave the terminal");
	if (getrlimit(RLIMIT_NOFILE, &files) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
	return 0;
}

static void on_launcher(struct watch *watch, uint32_t epoll_events)
{
	struct program *program = watch->context;
	struct broker_connection connection;
	int sockets[2];
	int r = message_receive(watch->fd, &connection, sizeof(connection), sockets, COUNT_OF(sockets));

	(void)epoll_events;
	if (r == 0)
		session_start(&program->broker, &connection, sockets[0], sockets[1]);
	/* That is what running out of descriptors looks like. The kernel has closed the sockets. */
	program->is_dismissed = r < 0 && r != -EBADMSG;
}

static int start(struct program *program, struct error *error)
{
	struct broker *broker = &program->broker;
	int r = loop_open(&broker->loop);

	program->launcher = (struct watch){ BROKER_FD_CHANNEL, on_launcher, program };
	if (r < 0 || (r = loop_add(broker->loop, &program->launcher, EPOLLIN)) < 0)
		return FAIL(error, -r, "cannot make the event loop: %s", strerror(-r));
	if ((r = read_settings(broker, error)) < 0)
		return r;
	trust_read(&program->trust, &broker->credentials.authorities);
	if ((r = git_fill_credentials(&broker->credentials, error)) < 0 || (r = leave_job(error)) < 0 ||
	    (r = start_login(program, error)) < 0 || (r = make_authority(program, error)) < 0)
		return r;
	return confine(error);
}

static void check_tokens(struct broker *broker)
{
	const struct rule *limit = policy_limit(&broker->settings.policy, KEY_MAX_TOKENS);

	if (!limit || broker->is_out_of_tokens || broker->recorder.tokens < limit->number)
		return;
	broker->is_out_of_tokens = true;
	tell_launcher(BROKER_TOKENS_SPENT, "");
}

static int serve(struct program *program)
{
	struct broker *broker = &program->broker;
	int r = 0;

	broker->upstream = trust_make_context(&program->trust);
	trust_free(&program->trust);
	recorder_open(&broker->recorder, &broker->settings);
	while (r >= 0 && broker->upstream && !program->is_dismissed) {
		r = loop_turn(broker->loop, -1);
		recorder_flush(&broker->recorder);
		check_tokens(broker);
	}
	sessions_end(broker);
	recorder_close(&broker->recorder);
	return program->is_dismissed ? EXIT_SUCCESS : EXIT_OWN_FAILURE;
}

int main(int argc, char **argv)
{
	static struct program program;
	struct error error;
	struct stat channel;

	say_as("agentjail-broker");
	if (argc == 2 && text_equals(argv[1], "--version"))
		return puts("agentjail-broker " AGENTJAIL_VERSION) < 0;
	if (argc != 1 || fstat(BROKER_FD_CHANNEL, &channel) < 0 || !S_ISSOCK(channel.st_mode)) {
		say("agentjail starts this program itself; see --broker in agentjail(1)");
		return EXIT_OWN_FAILURE;
	}
	/* No core dump, and no reading of this memory by the user's other processes. */
	prctl(PR_SET_DUMPABLE, 0);
	mallopt(M_TRIM_THRESHOLD, HEAP_SLACK_BYTES);
	mallopt(M_MMAP_THRESHOLD, HEAP_SLACK_BYTES);

	int r = start(&program, &error);
	tell_launcher(r < 0 ? BROKER_FAILED : BROKER_READY, r < 0 ? error.text : "");
	int status = r < 0 ? EXIT_OWN_FAILURE : serve(&program);
	if (program.keeper > 0) {
		close(program.broker.login.keeper.fd);
		waitpid(program.keeper, NULL, 0);
	}
	return status;
}
