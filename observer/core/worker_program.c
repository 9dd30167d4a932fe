#include "observer/core/worker_program.h"

#include <fcntl.h>

#include "common/cleanup.h"
#include "common/memory.h"
#include "common/path.h"
#include "observer/shared/requests.h"

#define WORKER_NAME "agentjail-worker"

int worker_program_open(struct error *error)
{
	AUTO_FREE char *self = realpath("/proc/self/exe", NULL), *folder = path_parent(self ?: "/");
	AUTO_FREE char *beside = path_join(folder, WORKER_NAME);
	const char *path = self && access(beside, F_OK) == 0 ? beside : WORKER_FOLDER "/" WORKER_NAME;
	AUTO_CLOSE int opened = open(path, O_PATH | O_CLOEXEC);
	int program = opened < 0 ? -1 : fcntl(opened, F_DUPFD_CLOEXEC, CORE_SOCKET + 1);

	return program < 0 ? FAIL_ERRNO(error, "cannot open %s", path) : program;
}

int worker_program_run(int program, int socket, char *const *arguments, struct error *error)
{
	AUTO(strings_free) struct strings argv = { 0 };

	strings_add(&argv, WORKER_NAME);
	while (*arguments)
		strings_add(&argv, *arguments++);
	if (socket < 0 || (dup2(socket, CORE_SOCKET) >= 0 && fcntl(CORE_SOCKET, F_SETFD, 0) == 0))
		fexecve(program, argv.items, environ);
	return FAIL_ERRNO(error, "cannot run " WORKER_NAME);
}
