/* Tries each layer on this host, and says what is missing and how to get it. */
#include <fcntl.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/utsname.h>

#include "common/cleanup.h"
#include "common/file.h"
#include "common/landlock_abi.h"
#include "common/text.h"
#include "launcher/commands/commands.h"
#include "launcher/confine/cgroup.h"
#include "launcher/confine/confine.h"
#include "launcher/gate/gate.h"
#include "plan/standing.h"

struct finding {
	bool available;
	/* What it gives here, or why it is missing. */
	struct error detail;
	/* What is not stopped on this host. */
	struct strings gaps;
	const char *remedy;
};

static const struct {
	int closed_at;
	const char *gap;
} landlock_gaps[] = {
	{ LANDLOCK_ABI_REFER, "links and renames between folders fail with EXDEV (mended in Linux 5.19)" },
	{ LANDLOCK_ABI_TRUNCATE,
	  "truncate(2) is refused everywhere, since Landlock cannot judge it (mended in Linux 6.2)" },
	{ LANDLOCK_ABI_TCP,
	  "no port rules: --no-gate needs -p offline or --allow-port '*' (mended in Linux 6.7)" },
	{ LANDLOCK_ABI_SCOPES, "the jail can signal your other processes (mended in Linux 6.12)" },
	{ LANDLOCK_ABI_UNIX,
	  "no unix datagram sockets; with --no-gate, no unix sockets but connected pairs (mended in ABI 9)" },
};

static void examine_landlock(struct finding *finding)
{
	int abi = landlock_abi();

	finding->available = abi > 0;
	if (abi == 0) {
		error_set(&finding->detail, "not in this kernel, or switched off; nothing can run");
		finding->remedy = "use Linux 5.13 or later, with landlock in the lsm= boot parameter";
		return;
	}
	error_set(&finding->detail, "ABI %d", abi);
	for (size_t i = 0; i < COUNT_OF(landlock_gaps); i++)
		if (abi < landlock_gaps[i].closed_at)
			strings_add(&finding->gaps, landlock_gaps[i].gap);
	strings_add(&finding->gaps,
	            "with --no-gate: hosts, UDP, file modes, and a listen() without a bind()");
}

static void examine_seccomp(struct finding *finding)
{
	/* A kernel with filters gets as far as reading the program. */
	finding->available = prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, NULL) < 0 && errno == EFAULT;
	error_set(&finding->detail, finding->available ? "filters" : "no filters; nothing can run");
	if (!finding->available)
		finding->remedy = "use a kernel built with CONFIG_SECCOMP_FILTER";
}

static void examine_gate(struct finding *finding)
{
	bool has_mounts = mounts_probe(&finding->detail) == 0;

	finding->available = gate_probe(has_mounts, &finding->detail) == 0;
	if (!finding->available) {
		finding->remedy = "pass --no-gate, which limits TCP by port alone";
		return;
	}
	error_set(&finding->detail, "hosts, DNS, loopback, unix sockets and file modes%s",
	          gate_lacks_getfd() ? "; without pidfd_getfd, so it makes the jail's sockets itself" : "");
}

static void examine_cgroup(struct finding *finding)
{
	AUTO(cgroup_tree_free) struct cgroup_tree tree;
	AUTO(cgroup_free) struct cgroup trial = { .fd = -1 };
	AUTO_FREE char *name = must_format("doctor-%d", getpid());
	const struct policy no_limits = { 0 };

	cgroup_tree_find(&tree);
	finding->available = cgroup_prepare(&trial, &tree, name, &no_limits, &finding->detail) == 0 &&
	                     cgroup_create(&trial, &no_limits, &finding->detail) == 0;
	cgroup_remove(&trial);
	if (finding->available)
		error_set(&finding->detail, "a child of %s", tree.own_name);
	else
		strings_add(&finding->gaps,
		            "if the supervisor is killed, the command's children live on, confined");

	cgroup_list_missing_limits(&tree, finding->available ? tree.own_folder : NULL, &finding->gaps);
	if (!finding->available && cgroup_scope_is_available(&tree))
		finding->remedy = "--require cgroup, --observe and limits each get a systemd scope";
	else if (finding->gaps.count > 0)
		finding->remedy =
		        "boot with cgroup2 alone (systemd.unified_cgroup_hierarchy=1), and run in a systemd "
		        "login session or a delegated cgroup";
}

static void examine_mounts(struct finding *finding)
{
	finding->available = mounts_probe(&finding->detail) == 0;
	if (finding->available) {
		error_set(&finding->detail, "private /tmp, /dev/shm and /dev/pts; hide; read-only protect");
		return;
	}
	strings_add(&finding->gaps,
	            "/dev/shm is shared with your other programs; /tmp is closed, and TMPDIR private");
	strings_add(&finding->gaps,
	            "protected files are only compared at exit; hide in a writable folder refuses to start");
	finding->remedy =
	        "on Ubuntu, install the agentjail package for its AppArmor profile; elsewhere, allow "
	        "unprivileged user namespaces (user.max_user_namespaces, or the container's seccomp profile)";
}

static void (*const examiners[LAYER_COUNT])(struct finding *) = {
	[LAYER_LANDLOCK] = examine_landlock, [LAYER_SECCOMP] = examine_seccomp, [LAYER_GATE] = examine_gate,
	[LAYER_CGROUP] = examine_cgroup,     [LAYER_MOUNTS] = examine_mounts,
};

static void put_finding(struct json_writer *json, struct buffer *text, const char *name,
                        const struct finding *finding)
{
	json_open_object(json, name);
	json_put_bool(json, "available", finding->available);
	json_put_string(json, "detail", finding->detail.text);
	json_put_strings(json, "gaps", finding->gaps.items);
	json_put_string(json, "remedy", finding->remedy);
	json_close_object(json);

	output_line(text, "%-9s %-4s %s", name, finding->available ? "yes" : "NO", finding->detail.text);
	for (size_t i = 0; i < finding->gaps.count; i++)
		output_line(text, "%15sgap: %s", "", finding->gaps.items[i]);
	if (finding->remedy)
		output_line(text, "%15sfix: %s", "", finding->remedy);
}

static void put_shims(struct json_writer *json, struct buffer *text)
{
	AUTO(places_free) struct places places = { 0 };
	AUTO(strings_free) struct strings names = { 0 };
	struct error ignored;

	/* A jail's PATH has no shims, and needs none. */
	if (!getenv("AGENTJAIL_RUN") && places_find(&places, &ignored) >= 0)
		shims_list(&places, &names);
	json_open_object(json, "shims");
	for (size_t i = 0; i < names.count; i++) {
		AUTO_FREE char *fault = shim_fault(&places, names.items[i]), *remedy = shim_remedy(&places);

		json_open_object(json, names.items[i]);
		json_put_bool(json, "in_use", !fault);
		json_put_string(json, "detail", fault);
		json_close_object(json);
		output_line(text, "%-9s %-4s %s: %s", "shim", fault ? "NO" : "yes", names.items[i],
		            fault ?: "first on PATH");
		if (fault)
			output_line(text, "%15sfix: %s", "", remedy);
	}
	json_close_object(json);
}

static void put_floor(struct json_writer *json, struct buffer *text)
{
	bool has_floor = access(FLOOR_FILE, F_OK) == 0;

	json_put_string(json, "floor", has_floor ? FLOOR_FILE : NULL);
	if (has_floor)
		output_line(text, "%-9s %-4s %s joins every run", "floor", "yes", FLOOR_FILE);
}

int command_doctor(const struct options *options, struct error *error)
{
	AUTO(json_writer_free) struct json_writer json = JSON_WRITER_UP_TO(OUTPUT_SIZE_MAX);
	AUTO(buffer_free) struct buffer text = BUFFER_UP_TO(OUTPUT_SIZE_MAX);
	struct utsname host;
	bool can_run = true;

	uname(&host);
	output_line(&text, "agentjail %s on Linux %s, %s", AGENTJAIL_VERSION, host.release, host.machine);
	json_open_object(&json, NULL);
	json_put_string(&json, "version", AGENTJAIL_VERSION);
	json_put_string(&json, "kernel", host.release);
	json_put_int(&json, "landlock_abi", landlock_abi());
	json_open_object(&json, "layers");
	for (enum layer layer = 0; layer < LAYER_COUNT; layer++) {
		struct finding finding = { 0 };

		examiners[layer](&finding);
		put_finding(&json, &text, layer_names[layer], &finding);
		can_run &= finding.available || (layer != LAYER_LANDLOCK && layer != LAYER_SECCOMP);
		strings_free(&finding.gaps);
	}
	json_close_object(&json);
	put_shims(&json, &text);
	put_floor(&json, &text);
	json_put_bool(&json, "can_run", can_run);
	json_close_object(&json);
	return options->json ? output_json(&json, !can_run, error) : output_text(&text, !can_run, error);
}
