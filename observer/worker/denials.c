#include "observer/worker/denials.h"

#include <stdio.h>
#include <string.h>

#include "common/cleanup.h"
#include "common/message.h"
#include "common/observer_protocol.h"
#include "common/path.h"
#include "observer/worker/texts.h"
#include "policy/hint.h"

#define SUMMARY_TEXT_MAX 320

#define RIGHT(bit) (UINT64_C(1) << (bit))
#define RESOLVE_UNIX RIGHT(16)
/* Of the network rights, the even bits are for binding, and the first two are for TCP. */
#define BIND_RIGHTS (RIGHT(0) | RIGHT(2))
#define TCP_RIGHTS (RIGHT(0) | RIGHT(1))

/* Landlock's file rights. Where several are refused at once, the first here names the event. */
static const struct file_right {
	uint64_t bit;
	const char *name;
	const char *operation;
	enum access access;
} file_rights[] = {
	{ RIGHT(13), "refer", "rename", ACCESS_WRITE },
	{ RIGHT(8), "make_reg", "create", ACCESS_WRITE },
	{ RIGHT(7), "make_dir", "create", ACCESS_MKDIR },
	{ RIGHT(12), "make_sym", "create", ACCESS_WRITE },
	{ RIGHT(10), "make_fifo", "create", ACCESS_WRITE },
	{ RIGHT(9), "make_sock", "create", ACCESS_WRITE },
	{ RIGHT(6), "make_char", "create", ACCESS_WRITE },
	{ RIGHT(11), "make_block", "create", ACCESS_WRITE },
	{ RIGHT(5), "remove_file", "remove", ACCESS_WRITE },
	{ RIGHT(4), "remove_dir", "remove", ACCESS_MKDIR },
	{ RIGHT(1), "write_file", "write", ACCESS_WRITE },
	{ RIGHT(14), "truncate", "write", ACCESS_WRITE },
	{ RIGHT(15), "ioctl_dev", "ioctl", ACCESS_WRITE },
	{ RIGHT(0), "execute", "exec", ACCESS_EXEC },
	{ RIGHT(2), "read_file", "read", ACCESS_READ },
	{ RIGHT(3), "read_dir", "read", ACCESS_READ },
};

static const struct file_right unknown_right = { 0, "unknown", "access", ACCESS_WRITE };

struct refusal {
	const struct run_settings *settings;
	const struct denial_event *denial;
	struct output *output;
	int launcher;
	struct json_writer event;
	bool is_credential;
};

static struct json_writer *begin_refusal(struct refusal *refusal, const char *type)
{
	refusal->event = output_begin(refusal->output, &refusal->denial->header, type, "landlock");
	json_put_string(&refusal->event, "verdict", "deny");
	return &refusal->event;
}

static void tell_launcher(const struct refusal *refusal, const char *action, const char *target,
                          const char *hint, const char *note)
{
	struct worker_message message = { .kind = WORKER_REFUSAL };
	/* Half a hint would allow something else. */
	bool hint_fits = hint && strlen(hint) < SUMMARY_TEXT_MAX;

	if (refusal->launcher < 0)
		return;
	snprintf(message.texts, sizeof(message.texts), "%.*s%c%s%c%.*s%c%s%c%.*s", COMM_SIZE,
	         refusal->denial->header.process.comm, 0, action, 0, SUMMARY_TEXT_MAX, target, 0,
	         hint_fits ? hint : "", 0, SUMMARY_TEXT_MAX, note);
	(void)message_send(refusal->launcher, &message, sizeof(message), NULL, 0);
}

/* The kernel does not say which rule it lacked, so the policy is asked. This frees the hint. */
static void explain(struct refusal *refusal, const char *action, const char *target, struct verdict verdict,
                    char *hint)
{
	AUTO_FREE char *rule = verdict.allowed ? must_strdup("Landlock") : verdict_describe(&verdict);
	const char *remedy = !verdict.allowed && verdict_is_grantable(&verdict) ? hint : NULL;

	json_put_string(&refusal->event, "rule", rule);
	if (remedy)
		json_put_string(&refusal->event, "hint", remedy);
	if (refusal->is_credential)
		json_put_bool(&refusal->event, "credential", true);
	tell_launcher(refusal, action, target, remedy, refusal->is_credential ? "a credential" : rule);
	free(hint);
}

static const struct file_right *put_rights(struct json_writer *event, uint64_t rights)
{
	const struct file_right *first = NULL;

	json_open_array(event, "rights");
	for (size_t i = 0; i < COUNT_OF(file_rights); i++) {
		if (!(rights & file_rights[i].bit))
			continue;
		json_put_string(event, NULL, file_rights[i].name);
		first = first ? first : &file_rights[i];
	}
	json_close_array(event);
	return first ? first : &unknown_right;
}

static void explain_path(struct refusal *refusal, const char *action, enum access access, const char *path)
{
	const struct run_settings *settings = refusal->settings;

	if (path[0] != '/') {
		json_put_string(&refusal->event, "rule", "Landlock");
		return;
	}
	AUTO_FREE char *shown = path_abbreviate(path, settings->home);
	refusal->is_credential = path_is_credential(path, settings->home);
	explain(refusal, action, shown, policy_judge_path(&settings->policy, access, path),
	        hint_for_path(access, path, settings->home));
}

static void describe_socket(struct refusal *refusal, const char *path)
{
	struct json_writer *event = begin_refusal(refusal, "connect");

	json_put_string(event, "proto", "unix");
	json_put_string(event, "path", path);
	explain(refusal, "connect", path, policy_judge_socket(&refusal->settings->policy, path),
	        hint_for_socket(path));
}

static void describe_file(struct refusal *refusal, struct cursor texts)
{
	AUTO_FREE char *path = take_named_path(&texts, entry_in);

	if (refusal->denial->rights & RESOLVE_UNIX) {
		describe_socket(refusal, path);
		return;
	}
	struct json_writer *event = begin_refusal(refusal, "file");
	const struct file_right *right = put_rights(event, refusal->denial->rights);
	json_put_string(event, "op", right->operation);
	json_put_string(event, "path", path);
	explain_path(refusal, right->operation, right->access, path);
}

static void describe_rename(struct refusal *refusal, struct cursor texts)
{
	AUTO_FREE char *from = take_named_path(&texts, entry_in);
	AUTO_FREE char *path = take_named_path(&texts, entry_in);
	struct json_writer *event = begin_refusal(refusal, "file");
	bool may_leave =
	        from[0] != '/' || policy_judge_path(&refusal->settings->policy, ACCESS_WRITE, from).allowed;

	put_rights(event, refusal->denial->rights);
	json_put_string(event, "op", "rename");
	json_put_string(event, "path", path);
	json_put_string(event, "from", from);
	explain_path(refusal, "rename", ACCESS_WRITE, may_leave ? path : from);
}

static void describe_network(struct refusal *refusal)
{
	const struct policy *policy = &refusal->settings->policy;
	uint64_t rights = refusal->denial->rights;
	struct json_writer *event = begin_refusal(refusal, rights & BIND_RIGHTS ? "listen" : "connect");
	struct address address;
	uint16_t port = 0;

	json_put_string(event, "proto", rights & TCP_RIGHTS ? "tcp" : "udp");
	if (read_inet_address(&refusal->denial->address, &address, &port))
		event_put_address(event, "addr", &address);
	json_put_int(event, "port", port);
	AUTO_FREE char *shown = must_format("port %u", port);
	if (!(rights & TCP_RIGHTS))
		json_put_string(event, "rule", "UDP is refused");
	else if (rights & BIND_RIGHTS)
		explain(refusal, "listen", shown, policy_judge_listen(policy, port), hint_for_listen(port));
	else
		explain(refusal, "connect", shown, policy_judge_port(policy, port), hint_for_port(port));
}

static void describe_reach(struct refusal *refusal)
{
	const struct denial_event *denial = refusal->denial;
	struct json_writer *event =
	        begin_refusal(refusal, denial->kind == DENIAL_SIGNAL ? "signal" : "syscall");

	if (denial->kind == DENIAL_SIGNAL)
		json_put_int(event, "signal", denial->signal);
	else
		json_put_string(event, "name", "ptrace");
	json_put_int(event, "target_pid", (int64_t)denial->target_pid);
	json_put_string(event, "rule", "the process is outside the jail");
}

static void describe_mount(struct refusal *refusal, struct cursor texts)
{
	AUTO_FREE char *path = take_path(&texts);
	struct json_writer *event = begin_refusal(refusal, "syscall");

	json_put_string(event, "name", "mount");
	json_put_string(event, "path", path);
	json_put_string(event, "rule", "Landlock");
}

void record_denial(struct output *output, const struct run_settings *settings, int launcher,
                   const struct denial_event *denial, struct cursor texts)
{
	struct refusal refusal = {
		.settings = settings, .denial = denial, .output = output, .launcher = launcher
	};
	AUTO_FREE char *name = NULL;

	switch (denial->kind) {
	case DENIAL_FILE:
		describe_file(&refusal, texts);
		break;
	case DENIAL_RENAME:
		describe_rename(&refusal, texts);
		break;
	case DENIAL_NETWORK:
		describe_network(&refusal);
		break;
	case DENIAL_SIGNAL:
	case DENIAL_PTRACE:
		describe_reach(&refusal);
		break;
	case DENIAL_MOUNT:
		describe_mount(&refusal, texts);
		break;
	case DENIAL_ABSTRACT_SOCKET:
		name = read_unix_address(&denial->address);
		describe_socket(&refusal, name);
		break;
	default:
		return;
	}
	output_event(output, &refusal.event);
}
