#include "observer/attach/survey.h"

#include <cap-ng.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <seccomp.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/message.h"
#include "common/path.h"
#include "common/text.h"
#include "observer/attach/recording.h"
#include "observer/attach/workload.h"
#include "policy/environment.h"
#include "policy/worker_settings.h"

#define ENVIRONMENTS_MAX 4096
#define WORKLOAD_FILE_MAX ((size_t)4 << 20)
/* A workload's file system can make a reader wait for ever. */
#define SURVEY_WAIT_MS 120000

struct survey_result {
	int32_t result;
	bool is_incomplete;
	struct error error;
};

/* What only root can open. */
struct openings {
	int root, arguments, runtime_file;
	int environments[ENVIRONMENTS_MAX];
	size_t environment_count;
};

/* clang-format off */
static const int allowed_calls[] = {
	SCMP_SYS(openat), SCMP_SYS(openat2), SCMP_SYS(read), SCMP_SYS(write), SCMP_SYS(writev), SCMP_SYS(lseek),
	SCMP_SYS(close), SCMP_SYS(fstat), SCMP_SYS(newfstatat), SCMP_SYS(statx), SCMP_SYS(getdents64),
	SCMP_SYS(readlink), SCMP_SYS(readlinkat), SCMP_SYS(access), SCMP_SYS(faccessat), SCMP_SYS(fchdir),
	SCMP_SYS(chroot), SCMP_SYS(sendmsg), SCMP_SYS(recvmsg), SCMP_SYS(brk), SCMP_SYS(mmap), SCMP_SYS(munmap),
	SCMP_SYS(mremap), SCMP_SYS(madvise), SCMP_SYS(sysinfo), SCMP_SYS(futex), SCMP_SYS(getpid),
	SCMP_SYS(getrandom), SCMP_SYS(clock_gettime), SCMP_SYS(exit_group),
};
/* clang-format on */

static int confine(const struct survey_terms *terms, struct error *error)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
	int r = filter ? 0 : -ENOMEM;

	for (size_t i = 0; r == 0 && i < COUNT_OF(allowed_calls); i++)
		r = seccomp_rule_add(filter, SCMP_ACT_ALLOW, allowed_calls[i], 0);
	capng_clear(CAPNG_SELECT_BOTH);
	capng_updatev(CAPNG_ADD, CAPNG_EFFECTIVE | CAPNG_PERMITTED, CAP_DAC_READ_SEARCH, CAP_SYS_CHROOT, -1);
	if (r == 0 && (capng_change_id((int)terms->uid, (int)terms->gid, CAPNG_DROP_SUPP_GRP) != 0 ||
	               prctl(PR_SET_DUMPABLE, 0) < 0))
		r = -EPERM;
	if (r == 0)
		r = seccomp_load(filter);
	seccomp_release(filter);
	return r < 0 ? FAIL(error, -r, "cannot confine the surveyor: %s", strerror(-r)) : 0;
}

static char *read_link(int folder, const char *name)
{
	char target[PATH_MAX];
	ssize_t length = readlinkat(folder, name, target, sizeof(target));

	return length > 0 && target[0] == '/' ? must_strndup(target, (size_t)length) : must_strdup("/");
}

/* The launcher gives a jail its own of these. A container has them already. */
static void find_own_folders(struct survey *survey, int root)
{
	static const char *const folders[] = { "/tmp", "/dev/shm", "/dev/pts" };
	struct stat ours, theirs;

	for (size_t i = 0; i < COUNT_OF(folders); i++)
		if (fstatat(root, folders[i] + 1, &theirs, AT_SYMLINK_NOFOLLOW) == 0 &&
		    S_ISDIR(theirs.st_mode) &&
		    (stat(folders[i], &ours) < 0 || ours.st_dev != theirs.st_dev ||
		     ours.st_ino != theirs.st_ino))
			strings_add(&survey->own_folders, folders[i]);
}

static void open_process(struct survey *survey, pid_t pid, struct openings *openings)
{
	AUTO(process_close) struct process process = NO_PROCESS;

	if (openings->environment_count == ENVIRONMENTS_MAX || process_open(&process, pid) < 0 ||
	    !path_is_within(process.cgroup, survey->cgroup->path))
		return;
	int environment = openat(process.folder, "environ", O_RDONLY | O_CLOEXEC);
	if (environment < 0)
		return;
	openings->environments[openings->environment_count++] = environment;
	if (openings->root >= 0)
		return;
	openings->root = openat(process.folder, "root", O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (openings->root < 0)
		return;
	openings->arguments = openat(process.folder, "cmdline", O_RDONLY | O_CLOEXEC);
	survey->cwd = read_link(process.folder, "cwd");
	survey->root = read_link(process.folder, "root");
	find_own_folders(survey, openings->root);
}

static void find_own_addresses(struct network_facts *facts)
{
	char text[INET6_ADDRSTRLEN];
	struct ifaddrs *all = NULL;

	(void)getifaddrs(&all);
	for (const struct ifaddrs *each = all; each; each = each->ifa_next) {
		int family = each->ifa_addr ? each->ifa_addr->sa_family : AF_UNSPEC;
		struct address address;

		if (family == AF_INET)
			address = address_from_ipv4(&((const struct sockaddr_in *)each->ifa_addr)->sin_addr);
		else if (family == AF_INET6)
			memcpy(&address, &((const struct sockaddr_in6 *)each->ifa_addr)->sin6_addr,
			       sizeof(address));
		else
			continue;
		address_format(&address, text);
		if (address_kind(&address) == ADDRESS_PUBLIC)
			strings_add(&facts->own_addresses, text);
	}
	freeifaddrs(all);
}

static int open_as_root(struct survey *survey, struct openings *openings, struct error *error)
{
	AUTO(pids_free) struct pids pids = target_processes(survey->cgroup);
	pid_t named = survey->options->target.pid;

	openings->root = openings->arguments = openings->runtime_file = -1;
	if (named)
		open_process(survey, named, openings);
	for (size_t i = 0; i < pids.count; i++)
		if (pids.items[i] != named)
			open_process(survey, pids.items[i], openings);
	if (pids.count > ENVIRONMENTS_MAX)
		strings_add_owned(&survey->notes,
		                  must_format("only the secret variables of the first %d processes "
		                              "are redacted by their values",
		                              ENVIRONMENTS_MAX));
	if (container_id_of(survey->cgroup->path, survey->container.id))
		openings->runtime_file = container_open_runtime_file(survey->container.id);
	find_own_addresses(&survey->facts);
	survey->observer = getppid();
	struct process_status observer = { 0 };
	(void)process_read_status(survey->observer, &observer);
	survey->observer_start = (uint64_t)observer.start_ticks;
	/* Or the C library would read the workload's time zone file. */
	tzset();
	return places_find(&survey->places, error);
}

static void read_list(int file, struct strings *list)
{
	AUTO(buffer_free) struct buffer bytes = BUFFER_UP_TO(WORKLOAD_FILE_MAX);

	(void)read_all(file, &bytes);
	workload_split(bytes.data, bytes.length, list);
}

static void collect_secrets(struct survey *survey, const struct openings *openings)
{
	AUTO(strings_free) struct strings all = { 0 };

	for (size_t i = 0; i < survey->environment.count; i++)
		strings_add(&all, survey->environment.items[i]);
	for (size_t i = 1, distinct = all.count; i < openings->environment_count; i++) {
		read_list(openings->environments[i], &all);
		/* Processes mostly have the same variables. */
		if (all.count > 2 * distinct) {
			strings_make_set(&all);
			distinct = all.count;
		}
	}
	strings_make_set(&all);
	environment_collect_secrets(&survey->policy, all.items, &survey->redactor);
	environment_collect_secrets(&survey->policy, survey->options->variables.items, &survey->redactor);
}

static void read_network_file(const char *path, void (*parse)(char *text, struct network_facts *facts),
                              struct network_facts *facts)
{
	AUTO(buffer_free) struct buffer text = BUFFER_UP_TO(WORKLOAD_FILE_MAX);

	if (read_file_at(AT_FDCWD, path, &text) == 0)
		parse(text.data, facts);
}

static int look_around(struct survey *survey, const struct openings *openings, struct error *error)
{
	const struct strings *resolvers = &survey->options->resolvers;

	if (openings->root >= 0) {
		read_list(openings->arguments, &survey->argv);
		read_list(openings->environments[0], &survey->environment);
	}
	if (openings->runtime_file >= 0)
		container_read_names(&survey->container, openings->runtime_file);
	int r = survey_merge_profiles(survey, error);
	if (r < 0)
		return r;
	collect_secrets(survey, openings);
	if (openings->root >= 0 && (fchdir(openings->root) < 0 || chroot(".") < 0))
		return FAIL_ERRNO(error, "cannot enter the workload's root");
	read_network_file("/etc/resolv.conf", workload_parse_resolver, &survey->facts);
	read_network_file("/etc/hosts", workload_parse_hosts, &survey->facts);
	if (resolvers->count > 0)
		strings_free(&survey->facts.resolvers);
	for (size_t i = 0; i < resolvers->count; i++)
		strings_add(&survey->facts.resolvers, resolvers->items[i]);
	return 0;
}

static void add_facts(struct buffer *settings, const char *name, const struct strings *values)
{
	for (size_t i = 0; i < values->count; i++)
		worker_settings_add(settings, SETTING_FACT, (const char *[]){ name, values->items[i] }, 2);
}

static int write_out(int file, const struct buffer *bytes, const char *what, struct error *error)
{
	int r = bytes->overflowed ? -E2BIG : write_all(file, bytes->data, bytes->length);

	return r < 0 ? FAIL(error, -r, "cannot pass on %s: %s", what, strerror(-r)) : 0;
}

static int write_settings(const struct survey *survey, int file, struct error *error)
{
	AUTO(buffer_free) struct buffer settings = BUFFER_UP_TO(OBSERVER_SETTINGS_MAX / 2);
	AUTO(strings_free) struct strings hosts = { 0 };
	const struct strings *pairs = &survey->facts.hosts;

	worker_settings_add_run(&settings, survey->home, &survey->environment, &survey->redactor,
	                        &survey->policy);
	for (size_t i = 0; i + 1 < pairs->count; i += 2)
		strings_add_owned(&hosts, must_format("%s %s", pairs->items[i], pairs->items[i + 1]));
	add_facts(&settings, FACT_HOST, &hosts);
	add_facts(&settings, FACT_PORT, &survey->options->ports);
	add_facts(&settings, FACT_NETWORK, &survey->options->networks);
	return write_out(file, &settings, "the workload's variables", error);
}

static int write_rows(struct survey *survey, int file, struct error *error)
{
	AUTO(buffer_free) struct buffer rows = BUFFER_UP_TO(TABLE_ROWS_SIZE_MAX);
	int r = survey_settle_rules(survey, error);

	if (r == 0)
		r = tables_compile_network(&survey->policy, &survey->facts, &rows, error);
	if (r == 0 && survey_applies_file_rules(survey))
		r = tables_compile_paths(&survey->policy, &rows, error);
	return r < 0 ? r : write_out(file, &rows, "the rules", error);
}

/* The process ends with this, so nothing is freed. */
static int survey_main(const struct surveyor *surveyor, const struct survey_terms *terms)
{
	static struct openings openings;
	static struct survey survey;
	static struct error lsm_missing;
	struct survey_result outcome = { 0 };
	struct error *error = &outcome.error;
	int events;

	survey = (struct survey){ .options = terms->options, .cgroup = terms->cgroup };
	int r = open_as_root(&survey, &openings, error);
	if (r == 0)
		r = confine(terms, error);
	if (r == 0)
		r = look_around(&survey, &openings, error);
	if (message_receive(surveyor->socket, &lsm_missing, sizeof(lsm_missing), &events, 1) < 0)
		return EXIT_OWN_FAILURE;
	survey.lsm_missing = lsm_missing.text[0] ? lsm_missing.text : NULL;
	if (r == 0 && terms->options->profiles.count > 0)
		r = write_rows(&survey, surveyor->rows, error);
	if (r == 0)
		r = write_settings(&survey, surveyor->settings, error);
	if (r == 0)
		r = survey_record_start(&survey, events, error);
	for (size_t i = 0; r == 0 && i < survey.notes.count; i++)
		say("%s", survey.notes.items[i]);
	outcome.result = r;
	outcome.is_incomplete = survey.is_incomplete;
	return message_send(surveyor->socket, &outcome, sizeof(outcome), NULL, 0) < 0 ? EXIT_OWN_FAILURE : 0;
}

int surveyor_start(struct surveyor *surveyor, const struct survey_terms *terms, struct error *error)
{
	int pair[2];

	surveyor->settings = memfd_create("agentjail-settings", MFD_CLOEXEC);
	surveyor->rows = memfd_create("agentjail-rules", MFD_CLOEXEC);
	if (surveyor->settings < 0 || surveyor->rows < 0 ||
	    socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
		return FAIL_ERRNO(error, "cannot prepare the surveyor");
	surveyor->pid = fork();
	surveyor->socket = pair[surveyor->pid == 0];
	close(pair[surveyor->pid != 0]);
	if (surveyor->pid == 0) {
		prctl(PR_SET_NAME, "observer-survey");
		_exit(survey_main(surveyor, terms));
	}
	return surveyor->pid < 0 ? FAIL_ERRNO(error, "cannot start the surveyor") : 0;
}

static void end_process(struct surveyor *surveyor)
{
	if (surveyor->pid > 0 && kill(surveyor->pid, SIGKILL) == 0)
		(void)waitpid(surveyor->pid, NULL, 0);
	surveyor->pid = 0;
}

int surveyor_finish(struct surveyor *surveyor, const struct error *lsm_missing, int events,
                    struct error *error)
{
	struct survey_result outcome = { 0 };
	int r = message_send(surveyor->socket, lsm_missing, sizeof(*lsm_missing), &events, 1);

	if (r == 0)
		r = message_await(surveyor->socket, SURVEY_WAIT_MS, &outcome, sizeof(outcome), NULL, 0);
	end_process(surveyor);
	if (r < 0)
		return FAIL(error, -r, "the survey of the workload did not finish: %s", strerror(-r));
	if (outcome.result < 0)
		return FAIL(error, EINVAL, "%.*s", (int)sizeof(outcome.error.text) - 1, outcome.error.text);
	surveyor->is_incomplete = outcome.is_incomplete;
	return 0;
}

void surveyor_close(struct surveyor *surveyor)
{
	end_process(surveyor);
	close_fd(&surveyor->socket);
	close_fd(&surveyor->settings);
	close_fd(&surveyor->rows);
}
