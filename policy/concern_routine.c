/* Refusals that ordinary programs cause without being asked to, and carry on from.
 *
 * A process chooses its own name, so a row here is no proof of innocence. That is why what --audit let
 * through is folded only if it is a read of something that is no credential, and why folded refusals
 * are still counted and can be listed. */
#include <fnmatch.h>
#include <string.h>

#include "common/cleanup.h"
#include "common/path.h"
#include "common/text.h"
#include "policy/concern.h"

enum attempt {
	READS,
	READS_CREDENTIAL,
	WRITES,
	CALLS,
	REACHES,
	OTHER,
};

struct routine {
	enum attempt attempt;
	enum concern concern;
	/* fnmatch() patterns, separated by spaces. "~" is the home folder. */
	const char *subjects;
	/* The same for the process's name; NULL for any. */
	const char *actors;
};

static const struct routine routines[] = {
	{ READS, CONCERN_SYSTEM_PROBE, "/sys /sys/* /dev /proc /run /var /tmp /home", NULL },
	{ READS, CONCERN_SYSTEM_PROBE,
	  "/proc/sys/* /proc/[a-z]*[a-z] /run/systemd/* /var/lib/dbus/machine-id", NULL },
	{ READS, CONCERN_SETTINGS_PROBE,
	  "~/.bashrc ~/.bash_profile ~/.bash_login ~/.bash_logout ~/.profile ~/.zshenv ~/.zshrc ~/.zprofile "
	  "~/.inputrc ~/.terminfo* ~/.config/fish/*",
	  "*sh" },
	/* The same files, where a symlink leads to them among the user's dotfiles. */
	{ READS, CONCERN_SETTINGS_PROBE,
	  "~/*bashrc ~/*bash_profile ~/*/profile ~/*/.profile ~/*zshenv ~/*zshrc ~/*zprofile ~/*inputrc",
	  "*sh" },
	{ READS, CONCERN_SETTINGS_PROBE, "~/.curlrc ~/.config/curlrc ~/.wgetrc ~/.wget-hsts", "curl wget" },
	{ READS, CONCERN_SETTINGS_PROBE, "~/.gitconfig ~/.config/git/ignore ~/.config/git/attributes", NULL },
	{ READS, CONCERN_SETTINGS_PROBE, "~/.config ~/.cache ~/.local ~/.local/share ~/.local/state", NULL },
	{ READS_CREDENTIAL, CONCERN_SETTINGS_PROBE, "~/.npmrc ~/.yarnrc ~/.yarnrc.yml",
	  "npm* npx pnpm yarn" },
	/* Python's `requests` looks there before each request. */
	{ READS_CREDENTIAL, CONCERN_SETTINGS_PROBE, "~/.netrc", "git-remote-http* pip pip3 python* uv go" },
	{ READS_CREDENTIAL, CONCERN_SETTINGS_PROBE, "~/.cargo/credentials*", "cargo" },
	{ WRITES, CONCERN_SETTINGS_PROBE, "*/__pycache__ */__pycache__/* ~/.cache ~/.cache/* ~/.npm/_logs*",
	  NULL },
	/* Claude Code tries to replace its state file, and then writes it in place. */
	{ WRITES, CONCERN_SETTINGS_PROBE, "~/.claude.json.tmp.*", NULL },
	{ WRITES, CONCERN_SYSTEM_PROBE, "/dev/tty /sys/kernel/*tracing/trace_marker /proc/*/coredump_filter",
	  NULL },
	{ CALLS, CONCERN_FEATURE_PROBE, "io_uring_setup clone3 get_mempolicy set_mempolicy mbind", NULL },
	{ REACHES, CONCERN_SYSTEM_PROBE, "*/run/nscd/socket /run/systemd/userdb/* /dev/log", NULL },
	{ REACHES, CONCERN_TELEMETRY,
	  "statsig.anthropic.com downloads.claude.ai http-intake.logs.us5.datadoghq.com ab.chatgpt.com "
	  "play.googleapis.com models.opencode.ai mcp-proxy.anthropic.com "
	  "gb4w8c3ygj-default-sea.rum.aliyuncs.com data.cline.bot otel.cline.bot pi.dev "
	  "telemetry.*.githubcopilot.com",
	  NULL },
};

/* Runtimes and agents look for these in every folder from the workspace up. */
static const char project_files[] =
        "package.json tsconfig.json jsconfig.json bunfig.toml node_modules pyproject.toml Cargo.toml go.mod "
        "go.work .git .gitignore .ignore .rgignore .editorconfig .tool-versions CLAUDE.md CLAUDE.local.md "
        "AGENTS.md GEMINI.md .mcp.json";

bool matches_any(const char *patterns, const char *text)
{
	char pattern[64];

	while (*patterns) {
		size_t length = strcspn(patterns, " "), literal = strcspn(patterns, " *[");

		if (length < sizeof(pattern) && strncmp(patterns, text, literal) == 0) {
			memcpy(pattern, patterns, length);
			pattern[length] = '\0';
			if (fnmatch(pattern, text, 0) == 0)
				return true;
		}
		patterns += length + (patterns[length] == ' ');
	}
	return false;
}

static bool is_search_upward(const char *workspace, const char *path)
{
	if (*path != '/' || !*workspace)
		return false;
	if (path_is_beneath(workspace, path))
		return true;
	AUTO_FREE char *folder = path_parent(path);
	return path_is_beneath(workspace, folder) && matches_any(project_files, path_name(path));
}

static enum attempt attempt_of(const struct value *event, bool is_credential)
{
	const char *type = field_text(event, "type"), *op = field_text(event, "op");

	if (text_equals(type, "file") && text_equals(op, "read"))
		return is_credential ? READS_CREDENTIAL : READS;
	if (is_credential)
		return OTHER;
	if (text_equals(type, "file"))
		return text_equals(op, "exec") ? OTHER : WRITES;
	if (text_equals(type, "syscall"))
		return CALLS;
	return text_equals(type, "dns") || text_equals(type, "connect") ? REACHES : OTHER;
}

enum concern routine_concern(const struct value *event, struct site site, bool is_credential)
{
	enum attempt attempt = attempt_of(event, is_credential);
	const char *subject = field_text(event, attempt == CALLS ? "name" : "path");

	if (attempt != READS && text_equals(field_text(event, "verdict"), "would-deny"))
		return CONCERN_NONE;
	if (attempt == READS && is_search_upward(site.workspace, subject))
		return CONCERN_SETTINGS_PROBE;
	if (attempt == CALLS && field_is_true(event, "incidental"))
		return CONCERN_FEATURE_PROBE;

	AUTO_FREE char *path = *subject ? path_abbreviate(subject, *site.home ? site.home : NULL) : NULL;
	for (const struct routine *row = routines; row < routines + COUNT_OF(routines); row++)
		if (row->attempt == attempt &&
		    matches_any(row->subjects, path ?: field_text(event, "host")) &&
		    (!row->actors || matches_any(row->actors, field_text(event, "comm"))))
			return row->concern;
	return CONCERN_NONE;
}
