#include "broker/git.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "common/cleanup.h"
#include "common/file.h"

#define ANSWER_SIZE_MAX ((size_t)64 << 10)

/* Each would lead git to a repository, whose settings an agent can write, and which can name a program. */
static const char *const repository_variables[] = { "GIT_DIR", "GIT_COMMON_DIR", "GIT_WORK_TREE",
	                                            "GIT_CONFIG" };

static _Noreturn void become_git(const struct credential *credential, int input, int output)
{
	sigset_t none;

	for (size_t i = 0; i < COUNT_OF(repository_variables); i++)
		unsetenv(repository_variables[i]);
	sigemptyset(&none);
	/* No repository is found from /proc, even on a machine whose root folder is one. */
	if (setenv("PATH", credential->path, 1) == 0 && setenv("GIT_TERMINAL_PROMPT", "0", 1) == 0 &&
	    chdir("/proc") == 0 && dup2(input, STDIN_FILENO) >= 0 && dup2(output, STDOUT_FILENO) >= 0 &&
	    syscall(SYS_close_range, STDERR_FILENO + 1, ~0U, 0) == 0 &&
	    sigprocmask(SIG_SETMASK, &none, NULL) == 0)
		execlp("git", "git", "credential", "fill", NULL);
	_exit(EXIT_NOT_FOUND);
}

static int ask(const struct credential *credential, struct buffer *answer, struct error *error)
{
	AUTO_FREE char *question = must_format("url=%s\n\n", credential->name);
	int to_git[2], from_git[2], status = 0;

	if (pipe2(to_git, O_CLOEXEC) < 0 || pipe2(from_git, O_CLOEXEC) < 0)
		return FAIL_ERRNO(error, "cannot make a pipe");

	pid_t git = fork();
	if (git == 0)
		become_git(credential, to_git[0], from_git[1]);
	close(to_git[0]);
	close(from_git[1]);
	(void)write_all(to_git[1], question, strlen(question));
	close(to_git[1]);
	(void)read_all(from_git[0], answer);
	close(from_git[0]);
	if (git < 0 || waitpid(git, &status, 0) < 0 || WEXITSTATUS(status) == EXIT_NOT_FOUND)
		return FAIL(error, ENOENT, "cannot run git");
	return 0;
}

static int fill(struct credentials *credentials, const struct credential *credential, struct error *error)
{
	AUTO(buffer_free) struct buffer answer = BUFFER_UP_TO(ANSWER_SIZE_MAX);
	const char *user = NULL, *password = NULL;
	int r = ask(credential, &answer, error);

	if (r < 0)
		return r;
	for (char *rest = answer.data, *line; (line = strsep(&rest, "\n"));) {
		user = text_after(line, "username=") ?: user;
		password = text_after(line, "password=") ?: password;
	}
	if (!user || !password)
		return FAIL(error, ENOKEY,
		            "git's credential helpers have nothing for it; set one up outside the "
		            "repository's own "
		            "settings, as `gh auth setup-git` does");

	AUTO_FREE char *value = basic_encode(user, password);
	return credentials_set(credentials, CREDENTIAL_GIT, credential->name, value, error);
}

int git_fill_credentials(struct credentials *credentials, struct error *error)
{
	for (size_t i = 0; i < credentials->count; i++) {
		const struct credential *credential = &credentials->items[i];
		int r = credential->kind == CREDENTIAL_GIT && !credential->value
		                ? fill(credentials, credential, error)
		                : 0;

		if (r < 0) {
			error_prefix(error, "%s", credential->name);
			return r;
		}
	}
	return 0;
}
