#include "launcher/gate/parser/process.h"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/message.h"
#include "common/sandbox.h"
#include "launcher/gate/parser/parse.h"

#define CHANNEL STDIN_FILENO

static int confine(struct error *error)
{
	prctl(PR_SET_NAME, PARSER_NAME);
	/* A core file would hold the headers of the jail's requests. */
	if (syscall(SYS_close_range, CHANNEL + 1, ~0U, 0) < 0 || chdir("/") < 0 ||
	    setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 }) < 0)
		return FAIL_ERRNO(error, "cannot give up what it inherited");
	return sandbox_enter(&(struct sandbox){ 0 }, error);
}

int parser_main(void)
{
	static uint8_t question[1 + PARSE_INPUT_MAX];
	struct parser_greeting greeting = { 0 };
	struct parsed parsed;

	greeting.result = confine(&greeting.error);
	if (message_send(CHANNEL, &greeting, sizeof(greeting), NULL, 0) < 0 || greeting.result < 0)
		return EXIT_OWN_FAILURE;
	for (ssize_t length; (length = recv(CHANNEL, question, sizeof(question), 0)) > 0;) {
		parse_bytes(question[0], question + 1, (size_t)length - 1, &parsed);
		if (message_send(CHANNEL, &parsed, sizeof(parsed), NULL, 0) < 0)
			break;
	}
	/* Exit handlers, such as a sanitizer's, would need calls that are now refused. */
	_exit(0);
}
