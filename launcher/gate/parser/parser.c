#include "launcher/gate/parser/parser.h"

#include <signal.h>
#include <sys/socket.h>

#include "common/cleanup.h"
#include "launcher/gate/parser/process.h"
#include "launcher/helpers/helpers.h"

/* The loop waits for each answer, which takes microseconds. This is for a parser that hangs. */
#define ANSWER_WAIT_SECONDS 5
/* So that a parser that always fails cannot keep the loop starting new ones. */
#define RESTART_PAUSE_US 200000

struct parser {
	/* -1 while none runs. */
	int channel;
	pid_t pid;
	int64_t paused_until_us;
	bool has_said_failure;
};

static void stop(struct parser *parser)
{
	close_fd(&parser->channel);
	if (helper_is_running(parser->pid)) {
		kill(parser->pid, SIGKILL);
		helper_wait(parser->pid);
	}
	parser->pid = 0;
}

/* In a session of its own, the terminal's signals do not stop it. */
static pid_t spawn(int channel)
{
	const char *libraries = getenv("LD_LIBRARY_PATH");
	AUTO_FREE char *variable = libraries ? must_format("LD_LIBRARY_PATH=%s", libraries) : NULL;
	pid_t pid = helper_fork();

	if (pid != 0)
		return pid;
	if (setsid() >= 0 && dup2(channel, STDIN_FILENO) >= 0)
		execle("/proc/self/exe", PARSER_NAME, NULL, (char *[]){ variable, NULL });
	_exit(EXIT_OWN_FAILURE);
}

/* With no room for control messages, any descriptor that the parser sends is dropped. */
static bool receive(const struct parser *parser, void *message, size_t size)
{
	return TEMP_FAILURE_RETRY(recv(parser->channel, message, size, MSG_TRUNC)) == (ssize_t)size;
}

static int start(struct parser *parser, struct error *error)
{
	struct timeval wait = { .tv_sec = ANSWER_WAIT_SECONDS };
	struct parser_greeting greeting;
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return FAIL_ERRNO(error, "cannot make a socket pair");
	parser->channel = ends[0];
	setsockopt(parser->channel, SOL_SOCKET, SO_RCVTIMEO, &wait, sizeof(wait));
	parser->pid = spawn(ends[1]);
	close_fd(&ends[1]);
	if (parser->pid < 0)
		return FAIL_ERRNO(error, "cannot start it");
	if (!receive(parser, &greeting, sizeof(greeting)))
		return FAIL(error, ECHILD, "it did not start");
	/* It has seen nothing of the jail's yet, so this message can be trusted. */
	*error = greeting.error;
	return greeting.result;
}

static bool send_question(const struct parser *parser, uint8_t kind, const void *bytes, size_t length)
{
	struct iovec parts[] = { { &kind, 1 }, { (void *)bytes, length } };
	struct msghdr message = { .msg_iov = parts, .msg_iovlen = COUNT_OF(parts) };

	return parser->channel >= 0 && sendmsg(parser->channel, &message, MSG_NOSIGNAL | MSG_DONTWAIT) > 0;
}

static int exchange(struct parser *parser, enum parse_kind kind, const void *bytes, size_t length,
                    struct parsed *parsed, struct error *error)
{
	/* None runs yet, or it died while it was idle. */
	if (!send_question(parser, (uint8_t)kind, bytes, length)) {
		stop(parser);
		int r = start(parser, error);
		if (r < 0)
			return r;
		(void)send_question(parser, (uint8_t)kind, bytes, length);
	}
	if (!receive(parser, parsed, sizeof(*parsed)))
		return FAIL(error, ECHILD, "it gave no answer");
	return parsed_is_valid(kind, length, parsed) ? 0 : FAIL(error, EPROTO, "its answer was malformed");
}

int parser_ask(struct gate *gate, enum parse_kind kind, const void *bytes, size_t length,
               struct parsed *parsed)
{
	struct error error;

	if (!gate->parser) {
		gate->parser = must_calloc(1, sizeof(*gate->parser));
		gate->parser->channel = -1;
	}
	struct parser *parser = gate->parser;
	if (time_monotonic_us() < parser->paused_until_us)
		return -ECHILD;
	if (exchange(parser, kind, bytes, length, parsed, &error) == 0)
		return parsed->length;

	stop(parser);
	parser->paused_until_us = time_monotonic_us() + RESTART_PAUSE_US;
	if (!parser->has_said_failure)
		say("the gate's parser failed (%s); what it was to read is refused", error.text);
	parser->has_said_failure = true;
	return -ECHILD;
}

void parser_close(struct gate *gate)
{
	if (gate->parser)
		stop(gate->parser);
	free(take_pointer(&gate->parser));
}
