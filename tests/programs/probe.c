/* probe CALL [ARGUMENT...]: makes one system call, and prints "ok" or the error's name.
 *
 * CALL is a name, a number, or "i386" for getpid through the 32-bit entry. An argument is a number, or:
 *   s:TEXT  a string       x:HEX  those bytes      z:  a page of zeros
 *   r:PATH  that file, opened to read              k:FAMILY,TYPE  a new socket */
#include <errno.h>
#include <fcntl.h>
#include <seccomp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static long parse_argument(char *text)
{
	unsigned char *page = calloc(1, 4096);
	char *rest = text + 2;

	switch (text[0] && text[1] == ':' ? text[0] : 0) {
	case 's':
		return (long)rest;
	case 'r':
		return open(rest, O_RDONLY);
	case 'k':
		return socket(atoi(rest), atoi(strchr(rest, ',') + 1), 0);
	case 'x':
		for (size_t i = 0; sscanf(rest + 2 * i, "%2hhx", page + i) == 1; i++)
			continue;
		return (long)page;
	case 'z':
		return (long)page;
	default:
		return (long)strtoull(text, NULL, 0);
	}
}

static long call_i386_getpid(void)
{
	long result = -ENOSYS;

#ifdef __x86_64__
	__asm__ volatile("int $0x80" : "=a"(result) : "a"(20) : "memory", "r8", "r9", "r10", "r11");
#endif
	errno = -(int)result;
	return (int)result;
}

int main(int argc, char **argv)
{
	long a[6] = { 0 }, number = strtol(argv[1], NULL, 0), result;
	pid_t self = getpid();

	for (int i = 2; i < argc && i < 8; i++)
		a[i - 2] = parse_argument(argv[i]);
	if (strcmp(argv[1], "i386") == 0)
		result = call_i386_getpid();
	else
		result = syscall(number ? number : seccomp_syscall_resolve_name(argv[1]), a[0], a[1], a[2],
		                 a[3], a[4], a[5]);
	const char *outcome = result < 0 ? strerrorname_np(errno) : "ok";
	/* The call may have been a clone. */
	if (getpid() == self)
		puts(outcome);
	return result < 0;
}
