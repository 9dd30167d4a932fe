#include "launcher/reader/reader.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/text.h"
#include "launcher/helpers/helpers.h"

/* For a file system that hangs. The reader's own limits end it much sooner. */
#define PATIENCE_MS 60000

void reader_add_term(struct buffer *request, enum reader_term term, const char *text)
{
	buffer_append_char(request, (char)term);
	buffer_append(request, text, strlen(text) + 1);
}

struct buffer reader_request(const struct plan *plan, const struct redactor *redactor)
{
	struct buffer request = BUFFER_UP_TO(READER_BYTES_MAX);

	redactor_pack(redactor, &request);
	reader_add_term(&request, TERM_WORKSPACE, plan->workspace);
	reader_add_term(&request, TERM_HOME, plan->places.home);
	return request;
}

/* It gets none of this process's variables or descriptors. */
static _Noreturn void become_reader(const char *program, const char *job, int input, int output)
{
	if (dup2(input, STDIN_FILENO) >= 0 && dup2(output, STDOUT_FILENO) >= 0 &&
	    close_range(STDERR_FILENO + 1, ~0U, 0) == 0)
		execve(program, (char *[]){ (char *)program, (char *)job, NULL }, (char *[]){ NULL });
	_exit(EXIT_CANNOT_RUN);
}

/* The answer comes all at once, so its first byte is all that can be long in coming. */
static int hear_reader(pid_t pid, int output, struct buffer *answer, struct error *error)
{
	int ready = (int)TEMP_FAILURE_RETRY(poll(&(struct pollfd){ output, POLLIN, 0 }, 1, PATIENCE_MS));
	int r = ready == 1 ? read_all(output, answer) : -ETIMEDOUT;

	if (r < 0)
		kill(pid, SIGKILL);
	if (r == -ETIMEDOUT)
		return FAIL(error, ETIMEDOUT, READER_PROGRAM " took more than a minute");
	int status = helper_wait(pid);
	if (r >= 0 && status == 0)
		return 0;
	if (r >= 0 && WIFEXITED(status) && WEXITSTATUS(status) == EXIT_OWN_FAILURE)
		return FAIL(error, EIO, "%.900s", buffer_text(answer));
	return FAIL(error, EIO, READER_PROGRAM " failed");
}

int reader_ask(const struct plan *plan, const char *job, const struct buffer *request, struct buffer *answer,
               struct error *error)
{
	AUTO_FREE char *program = places_find_program(READER_PROGRAM, "launcher");
	int ends[2];

	if (!program)
		return FAIL(error, ENOENT, READER_PROGRAM " is not installed beside agentjail");
	if (plan_is_agent_writable(plan, program))
		return FAIL(error, EPERM, "%s is where the jail can write, so it is not run", program);
	AUTO_CLOSE int input = memfd_create("agentjail-request", MFD_CLOEXEC);
	if (input < 0 || write_all(input, request->data, request->length) < 0 ||
	    lseek(input, 0, SEEK_SET) < 0 || pipe2(ends, O_CLOEXEC) < 0)
		return FAIL_ERRNO(error, "cannot start " READER_PROGRAM);
	AUTO_CLOSE int output = ends[0];
	pid_t pid = helper_fork();
	if (pid == 0)
		become_reader(program, job, input, ends[1]);
	close_fd(&ends[1]);
	return pid < 0 ? FAIL_ERRNO(error, "cannot start " READER_PROGRAM)
	               : hear_reader(pid, output, answer, error);
}
