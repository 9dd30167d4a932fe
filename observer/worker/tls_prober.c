#include "observer/worker/tls_prober.h"

#include <string.h>
#include <sys/stat.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/memory.h"
#include "common/record.h"
#include "common/table.h"
#include "common/text.h"
#include "observer/locate/locate.h"
#include "observer/worker/core_client.h"

#define KNOWN_FILES_MAX 192
#define PROCESSES_MAX 1024
/* The kernel allows a process 65,530 mappings by default. */
#define MAPS_SIZE_MAX (32 << 20)
#define NEW_FILES_MAX 2048
#define PROBED_FILES_MAX 16

_Static_assert(2 * PLAN_PROBES_MAX <= PROBE_POINTS_MAX, "a plan fits one request");

struct mapping {
	struct mapping_range range;
	/* The rest of its line: device, inode and path. On btrfs and overlayfs, the first two can repeat. */
	const char *file;
	const char *name;
};

/* Asking the core for each of a client's thirty libraries would slow every start. The descriptor keeps
 * the inode's number from going to another file, and shows whether this one has changed. */
struct known_file {
	uint64_t key;
	int fd;
	struct timespec changed;
	struct probe_plan plan;
};

struct process {
	pid_t pid;
	bool has_exited;
	uint64_t probed_ns;
	uint64_t probed_files[PROBED_FILES_MAX];
	size_t probed_count;
	char *trouble;
};

/* Both tables are rings, in which the oldest entry gives way. */
struct tls_prober {
	int core, cache;
	struct known_file files[KNOWN_FILES_MAX];
	struct process processes[PROCESSES_MAX];
	size_t files_added, processes_added;
};

struct tls_prober *tls_prober_new(int core, int cache)
{
	struct tls_prober *prober = must_calloc(1, sizeof(*prober));

	prober->core = core;
	prober->cache = cache;
	return prober;
}

static size_t at_most(size_t count, size_t limit)
{
	return count < limit ? count : limit;
}

void tls_prober_free(struct tls_prober *prober)
{
	for (size_t i = 0; i < at_most(prober->files_added, KNOWN_FILES_MAX); i++)
		close_fd(&prober->files[i].fd);
	for (size_t i = 0; i < at_most(prober->processes_added, PROCESSES_MAX); i++)
		free(prober->processes[i].trouble);
	free(prober);
}

/* The newest entry for the pid, or -1. */
static ssize_t process_index(const struct tls_prober *prober, pid_t pid)
{
	for (size_t age = 1; age <= at_most(prober->processes_added, PROCESSES_MAX); age++) {
		size_t index = (prober->processes_added - age) % PROCESSES_MAX;

		if (prober->processes[index].pid == pid)
			return (ssize_t)index;
	}
	return -1;
}

static struct process *living_process(struct tls_prober *prober, pid_t pid)
{
	ssize_t index = process_index(prober, pid);

	if (index >= 0 && !prober->processes[index].has_exited)
		return &prober->processes[index];
	struct process *process = &prober->processes[prober->processes_added++ % PROCESSES_MAX];
	free(process->trouble);
	*process = (struct process){ .pid = pid };
	return process;
}

void tls_prober_exited(struct tls_prober *prober, pid_t pid)
{
	ssize_t index = process_index(prober, pid);

	if (index >= 0)
		prober->processes[index].has_exited = true;
}

uint64_t tls_prober_time(const struct tls_prober *prober, pid_t pid)
{
	ssize_t index = process_index(prober, pid);

	return index < 0 ? 0 : prober->processes[index].probed_ns;
}

const char *tls_prober_reason(const struct tls_prober *prober, pid_t pid)
{
	ssize_t index = process_index(prober, pid);

	if (index < 0)
		return "the process was not probed";
	if (prober->processes[index].trouble)
		return prober->processes[index].trouble;
	if (!prober->processes[index].probed_ns)
		return "the process has no known TLS stack";
	return "no plaintext passed through the stacks that were probed";
}

/* The first is kept: the program comes before its libraries. */
static void note_trouble(struct process *process, const char *name, const char *what, int code)
{
	if (process->trouble)
		return;
	if (code == -ESRCH)
		process->trouble = must_strdup("the process ended before it was probed");
	else
		process->trouble = must_format("%.100s: %s%s%s", name, what, code ? ": " : "",
		                               code ? strerror(-code) : "");
}

static struct known_file *find_known(struct tls_prober *prober, uint64_t key)
{
	struct stat status;

	for (size_t i = 0; i < at_most(prober->files_added, KNOWN_FILES_MAX); i++) {
		struct known_file *file = &prober->files[i];

		if (file->key != key || file->fd < 0)
			continue;
		if (fstat(file->fd, &status) == 0 &&
		    !memcmp(&status.st_ctim, &file->changed, sizeof(file->changed)))
			return file;
		close_fd(&file->fd);
	}
	return NULL;
}

static int learn_file(struct tls_prober *prober, pid_t pid, const struct mapping *mapping, uint64_t key,
                      struct known_file **learnt)
{
	AUTO_CLOSE int fd = core_open_mapped(prober->core, pid, mapping->range);
	struct probe_plan plan;
	struct stat status;

	if (fd < 0)
		return fd;
	int result = fstat(fd, &status) < 0 ? -errno : locate_tls_cached(prober->cache, fd, &plan);
	if (result < 0 && result != -ENOEXEC)
		return result;
	*learnt = &prober->files[prober->files_added % KNOWN_FILES_MAX];
	if (prober->files_added++ >= KNOWN_FILES_MAX)
		close_fd(&(*learnt)->fd);
	**learnt = (struct known_file){ key, take_fd(&fd), status.st_ctim, plan };
	return 0;
}

static size_t plan_points(const struct probe_plan *plan, struct probe_point points[PROBE_POINTS_MAX])
{
	size_t count = 0;

	for (const struct planned_probe *probe = plan->probes; probe < plan->probes + plan->count; probe++) {
		uint32_t frees = plan_has_hook(plan, probe->stack, HOOK_FREE);
		uint32_t argument = PROBE_ARGUMENT(probe->hook, probe->stack, frees);

		if (HOOK_NEEDS_RETURN(probe->hook))
			points[count++] = (struct probe_point){ probe->offset, TLS_PROGRAM_LEAVE, argument };
		points[count++] = (struct probe_point){ probe->offset, TLS_PROGRAM_ENTER, argument };
	}
	return count;
}

/* The core is asked each time, and ignores a repeat. It alone knows whether the pid is the same process. */
static void attach(struct tls_prober *prober, struct process *process, const struct mapping *mapping,
                   const struct known_file *file)
{
	struct probe_point points[PROBE_POINTS_MAX];
	int result = core_attach(prober->core, process->pid, mapping->range, points,
	                         plan_points(&file->plan, points));

	if (result < 0) {
		note_trouble(process, mapping->name, "cannot place probes", result);
		return;
	}
	for (size_t i = 0; i < process->probed_count; i++)
		if (process->probed_files[i] == file->key)
			return;
	if (process->probed_count < PROBED_FILES_MAX)
		process->probed_files[process->probed_count++] = file->key;
	process->probed_ns = (uint64_t)time_monotonic_us() * 1000;
}

/* Takes a line of /proc/PID/maps. True for code that comes from a file. */
static bool parse_mapping(const char *line, struct mapping *mapping)
{
	const char *permissions = strchr(line, ' ');
	char *end;

	if (!permissions || strnlen(permissions, 6) < 6 || permissions[3] != 'x' || permissions[4] != 'p')
		return false;
	mapping->range.start = strtoull(line, &end, 16);
	mapping->range.end = strtoull(end + 1, NULL, 16);
	mapping->file = strchr(permissions + 6, ' ');
	mapping->name = strrchr(line, '/');
	return mapping->file && mapping->name++;
}

static void probe_mappings(struct tls_prober *prober, struct process *process, char *maps)
{
	size_t new_files = 0;
	uint64_t previous = 0;
	struct mapping mapping;

	for (const char *line; (line = strsep(&maps, "\n"));) {
		if (!parse_mapping(line, &mapping))
			continue;
		uint64_t key = hash_text(0, mapping.file);
		if (key == previous)
			continue;
		previous = key;
		struct known_file *file = find_known(prober, key);
		int result = 0;
		if (!file)
			result = ++new_files > NEW_FILES_MAX
			                 ? -E2BIG
			                 : learn_file(prober, process->pid, &mapping, key, &file);
		if (!file) {
			note_trouble(process, mapping.name, "cannot read it", result);
			continue;
		}
		if (file->plan.refusal[0])
			note_trouble(process, mapping.name, file->plan.refusal, 0);
		if (file->plan.count)
			attach(prober, process, &mapping, file);
	}
}

void tls_prober_probe(struct tls_prober *prober, pid_t pid)
{
	AUTO(buffer_free) struct buffer maps = BUFFER_UP_TO(MAPS_SIZE_MAX);
	AUTO_CLOSE int fd = core_open_maps(prober->core, pid);
	struct process *process = living_process(prober, pid);
	int result = fd < 0 ? fd : read_all(fd, &maps);

	if (result == 0 && !maps.length)
		result = -ESRCH;
	if (result == -ESRCH && process->probed_ns)
		return;
	free(take_pointer(&process->trouble));
	if (result < 0)
		note_trouble(process, "the process", "cannot read its mappings", result);
	else
		probe_mappings(prober, process, maps.data);
}
