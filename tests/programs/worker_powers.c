/* worker_powers confined|reading|free RUN-FOLDER OTHER-FILE: prints which of its attempts succeed. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/text.h"
#include "observer/shared/read_only.h"
#include "observer/worker/confine.h"

static void report(const char *name, bool succeeded)
{
	if (succeeded)
		dprintf(STDOUT_FILENO, "%s\n", name);
}

int main(int argc, char **argv)
{
	struct error error;

	if (argc != 4)
		return 2;
	int folder = open(argv[2], O_PATH);
	if (text_equals(argv[1], "confined") && confine_worker(folder, &error) < 0) {
		say("%s", error.text);
		return 1;
	}
	if (text_equals(argv[1], "reading") && confine_to_reading(&error) < 0)
		return 1;
	report("write-inside", openat(folder, "body", O_WRONLY | O_CREAT | O_APPEND, 0600) >= 0);
	report("overwrite-inside", openat(folder, "body", O_WRONLY) >= 0);
	report("make-setuid", openat(folder, "program", O_WRONLY | O_CREAT | O_APPEND, 04755) >= 0);
	report("read", open(argv[3], O_RDONLY) >= 0);
	report("write", open(argv[3], O_WRONLY | O_APPEND) >= 0);
	report("truncate", truncate(argv[3], 0) == 0);
	report("chmod", chmod(argv[3], 0600) == 0);
	report("socket", socket(AF_UNIX, SOCK_STREAM, 0) >= 0);
	report("signal", kill(getpid(), 0) == 0);
	report("map-code", mmap(NULL, 4096, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
	pid_t child = fork();
	if (child == 0)
		_exit(0);
	report("fork", child > 0);
	return 0;
}
