#include "policy/tools/tools.h"

#include <ctype.h>
#include <string.h>

#include "common/cleanup.h"

/* clang-format off */
const struct tool tools[TOOL_COUNT] = {
	[TOOL_GIT] = { "git", .profile = "workspace", .keys = {
		[ROLE_SECRET] = "http.*.extraHeader http.*.cookieFile",
		/* What these helpers read is closed, and what they would store must not be kept. */
		[ROLE_REPLACED] = "credential.*.helper core.askPass",
		[ROLE_UNFIT] = ("http.*.sslKey http.*.sslCert http.*.proxySSLKey http.*.proxySSLCert "
		                /* Those of git-secrets, which may be the secrets themselves. */
		                "secrets.patterns"),
		[ROLE_OUTPUT] = "trace2.*Target",
		[ROLE_PROXY] = "http.*.proxy remote.*.proxy",
		[ROLE_INCLUDE] = "include.path includeIf.*.path",
		[ROLE_PATH] = "core.excludesFile core.attributesFile core.hooksPath commit.template "
		              "init.templateDir http.*CAInfo http.*CAPath http.*.pinnedPubkey "
		              "gpg.ssh.allowedSignersFile gpg.ssh.revocationFile mailmap.file diff.orderFile "
		              "blame.ignoreRevsFile *fsck.skipList format.signatureFile sendemail.aliasesFile "
		              "help.htmlPath GIT_TEMPLATE_DIR",
		[ROLE_SSH_KEY] = "user.signingKey",
		[ROLE_PLAIN] = "alias.* color.* pretty.* secrets.providers",
	}, .variables = "GIT_SSH_COMMAND GIT_EDITOR GIT_PAGER GIT_CONFIG_NOSYSTEM GIT_SSL_NO_VERIFY "
	                "GIT_TERMINAL_PROMPT GIT_LFS_SKIP_SMUDGE GIT_SSH GIT_SEQUENCE_EDITOR GIT_EXTERNAL_DIFF "
	                "GIT_TEMPLATE_DIR GIT_ALLOW_PROTOCOL GIT_CEILING_DIRECTORIES GIT_DEFAULT_HASH EMAIL" },

	/* pnpm and Yarn 1 use npm's keys. */
	[TOOL_NPM] = { "npm", .profile = "toolchains", .expands = true, .keys = {
		[ROLE_SECRET] = "*:username otp",
		[ROLE_REPLACED] = "cache cache-folder cache-dir global-folder logs-dir tmp userconfig globalconfig",
		[ROLE_UNFIT] = "*keyfile *certfile *tokenHelper",
		[ROLE_REGISTRY] = ("registry *:registry registries.* npm-registry-server corepack-npm-registry "
		                   "bun-config-registry"),
		[ROLE_PROXY] = "proxy http-proxy https-proxy",
		[ROLE_PATH] = "*cafile init-module yarn-path yarn-offline-mirror global-pnpmfile",
	}, .variables = "npm_config_* NPM_CONFIG_* pnpm_config_* PNPM_CONFIG_* COREPACK_NPM_REGISTRY "
	                "BUN_CONFIG_REGISTRY" },

	[TOOL_BERRY] = { "Yarn", .profile = "toolchains", .expands = true, .keys = {
		[ROLE_REPLACED] = "cacheFolder globalFolder",
		[ROLE_UNFIT] = "*httpsKeyFilePath *httpsCertFilePath rcFilename",
		[ROLE_REGISTRY] = "*npmRegistryServer registry",
		[ROLE_PROXY] = "*httpProxy *httpsProxy",
		[ROLE_PATH] = "*caFilePath yarnPath plugins plugins.path",
	}, .variables = "YARN_*" },

	[TOOL_PIP] = { "pip", .profile = "toolchains", .keys = {
		[ROLE_REPLACED] = "*cache-dir config-file",
		[ROLE_UNFIT] = "*client-cert",
		[ROLE_OUTPUT] = "*.log log",
		[ROLE_REGISTRY] = "*index-url *find-links search.index",
		[ROLE_PROXY] = "*proxy",
		[ROLE_PATH] = "*cert *constraint *requirement",
	}, .variables = "PIP_*" },

	[TOOL_UV] = { "uv", .profile = "toolchains", .keys = {
		[ROLE_SECRET] = "index*username",
		[ROLE_REPLACED] = "cache-dir config-file tool-dir tool-bin-dir",
		[ROLE_REGISTRY] = "*index-url *find-links index default-index *-install-mirror",
		[ROLE_PATH] = "*constraint override python-install-dir",
		[ROLE_PLAIN] = "cache-keys*",
	}, .variables = "UV_*" },

	[TOOL_GO] = { "Go", .profile = "toolchains", .keys = {
		[ROLE_REPLACED] = "GOPATH GOBIN GOCACHE GOMODCACHE GOTMPDIR",
		[ROLE_UNFIT] = "GOAUTH GOCACHEPROG",
		[ROLE_REGISTRY] = "GOPROXY GOSUMDB",
		[ROLE_CODE_HOST] = "GOPRIVATE GONOPROXY",
	}, .variables = "GOPROXY GOPRIVATE GONOPROXY GOSUMDB GONOSUMDB GOINSECURE GOVCS GOFLAGS GOTOOLCHAIN "
	                "GOEXPERIMENT GO111MODULE GOOS GOARCH GOAMD64 GOWORK GOAUTH CGO_*" },

	[TOOL_CARGO] = { "Cargo", .profile = "toolchains", .is_always_moved = true,
	                 .required = "env.*.value", .keys = {
		[ROLE_REPLACED] = "home install.root *credential-provider *credential-providers credential-alias.*",
		[ROLE_UNFIT] = "include include.path",
		[ROLE_OUTPUT] = "target-dir build.target-dir build.build-dir",
		[ROLE_REGISTRY] = "registries.*.index source.*.registry",
		[ROLE_PROXY] = "http.proxy",
		[ROLE_PATH] = "http.cainfo source.*.directory source.*.local-registry patch.*.path paths",
		[ROLE_PLAIN] = "alias.* source.*.replace-with",
	}, .variables = "CARGO_* RUSTFLAGS RUSTDOCFLAGS RUSTC_WRAPPER" },

	[TOOL_MAVEN] = { "Maven", .profile = "toolchains", .expands = true, .keys = {
		[ROLE_SECRET] = "*.server.username *.proxy.username *.server.configuration.*.value",
		[ROLE_REPLACED] = "settings.localRepository",
		[ROLE_REGISTRY] = "*.mirror.url *repository.url MVNW_REPOURL",
		[ROLE_PROXY] = "*.proxy.host",
		[ROLE_PATH] = "*.jdkHome",
	}, .variables = "MAVEN_OPTS MAVEN_ARGS MVNW_REPOURL JAVA_TOOL_OPTIONS" },

	[TOOL_GRADLE] = { "Gradle", .profile = "toolchains", .is_always_moved = true, .keys = {
		[ROLE_REGISTRY] = "*repo*url *mirror*url *maven*url *artifactory*url *nexus*url script.url",
		[ROLE_PROXY] = "systemProp.http.proxyHost systemProp.https.proxyHost",
		[ROLE_PATH] = "org.gradle.java.home systemProp.javax.net.ssl.trustStore",
	}, .variables = "GRADLE_OPTS ORG_GRADLE_PROJECT_*" },

	[TOOL_GH] = { "gh", .profile = "workspace", .keys = {
		[ROLE_UNFIT] = "http_unix_socket",
		[ROLE_PLAIN] = "aliases.* *.git_protocol",
	}, .variables = "GH_HOST GH_REPO GH_PAGER GH_EDITOR GH_PROMPT_DISABLED" },

	[TOOL_SSH] = { "ssh", .profile = "git-ssh", .keys = {
		/* A master outside the jail would carry a connection past the gate. */
		[ROLE_REPLACED] = "ControlMaster ControlPath ControlPersist AddKeysToAgent",
		[ROLE_UNFIT] = "IdentityAgent PKCS11Provider",
		[ROLE_INCLUDE] = "Include",
		[ROLE_PATH] = "UserKnownHostsFile GlobalKnownHostsFile CertificateFile RevokedHostKeys",
		[ROLE_SSH_KEY] = "IdentityFile",
		[ROLE_PLAIN] = "*",
	} },

	[TOOL_GPG] = { "gpg", .profile = "gpg", .is_always_moved = true, .keys = {
		[ROLE_SECRET] = "passphrase passphrase-file",
		[ROLE_PLAIN] = "*",
	} },
};

#define NPM_STOP "registry=" WITHHELD_REGISTRY "\nignore-scripts=true\n"
/* What `npm config set -g` writes. The toolchains profile hides each. */
#define NPMRC_BESIDE_NODE(prefix) \
	{ TOOL_NPM, FORMAT_NPMRC, prefix "/etc/npmrc", "npm_config_globalconfig", \
	  .reader = READER_ALWAYS, .stop = NPM_STOP, .is_in_toolchain = true }
#define GRADLE_STOP "error(\"agentjail withheld this script\")\n"
#define GRADLE_HOME "${GRADLE_USER_HOME:-~/.gradle}"
#define GH_HOME "${GH_CONFIG_DIR:-$XDG_CONFIG_HOME/gh}"

/* A tool's files stand in the order in which it reads them. */
const struct tool_file tool_files[] = {
	{ TOOL_GIT, FORMAT_GIT, "/etc/gitconfig", "GIT_CONFIG_SYSTEM", .is_only_read = true },
	{ TOOL_GIT, FORMAT_GIT, "$XDG_CONFIG_HOME/git/config", "GIT_CONFIG_GLOBAL", .reader = READER_CARGO },
	/* Cargo reads it through libgit2, which ignores the variable. */
	{ TOOL_GIT, FORMAT_GIT, "~/.gitconfig", "GIT_CONFIG_GLOBAL", .reader = READER_CARGO },

	{ TOOL_NPM, FORMAT_NPMRC, "/etc/npmrc", .is_only_read = true },
	{ TOOL_NPM, FORMAT_NPMRC, "/usr/etc/npmrc", .is_only_read = true },
	{ TOOL_NPM, FORMAT_NPMRC, "/usr/local/etc/npmrc", .is_only_read = true },
	{ TOOL_NPM, FORMAT_NPMRC, "/home/linuxbrew/.linuxbrew/etc/npmrc", .is_only_read = true },
	NPMRC_BESIDE_NODE("${NVM_DIR:-~/.nvm}/versions/node/*"),
	NPMRC_BESIDE_NODE("~/.volta/tools/image/node/*"),
	NPMRC_BESIDE_NODE("$XDG_DATA_HOME/fnm/node-versions/*/installation"),
	NPMRC_BESIDE_NODE("~/.asdf/installs/nodejs/*"),
	NPMRC_BESIDE_NODE("$XDG_DATA_HOME/mise/installs/node/*"),
	{ TOOL_NPM, FORMAT_NPMRC, "~/.npmrc", "npm_config_userconfig", .reader = READER_YARN, .stop = NPM_STOP,
	  .takes_logins = true },
	{ TOOL_NPM, FORMAT_NPMRC, "$XDG_CONFIG_HOME/pnpm/rc", .moved = "xdg/config/pnpm/",
	  .stop = NPM_STOP },
	{ TOOL_NPM, FORMAT_NPMRC, "$XDG_CONFIG_HOME/pnpm/auth.ini", .moved = "xdg/config/pnpm/",
	  .stop = NPM_STOP },
	{ TOOL_NPM, FORMAT_YAML, "$XDG_CONFIG_HOME/pnpm/config.yaml",
	  .moved = "xdg/config/pnpm/" },
	{ TOOL_NPM, FORMAT_YARNRC, "~/.yarnrc", .reader = READER_YARN },
	{ TOOL_BERRY, FORMAT_YAML, "~/.yarnrc.yml", .reader = READER_YARN, .takes_logins = true },

	{ TOOL_PIP, FORMAT_PIP, "/etc/pip.conf", .is_only_read = true },
	{ TOOL_PIP, FORMAT_PIP, "/etc/xdg/pip/pip.conf", .is_only_read = true },
	{ TOOL_PIP, FORMAT_PIP, "~/.pip/pip.conf", .reader = READER_ALWAYS },
	{ TOOL_PIP, FORMAT_PIP, "$XDG_CONFIG_HOME/pip/pip.conf", "PIP_CONFIG_FILE",
	  .moved = "xdg/config/pip/" },
	{ TOOL_PIP, FORMAT_PIP, "${PYENV_ROOT:-~/.pyenv}/versions/*/pip.conf", .is_only_read = true },
	{ TOOL_PIP, FORMAT_PIP, "$CONDA_PREFIX/pip.conf", .is_only_read = true, .is_in_project = true },
	{ TOOL_PIP, FORMAT_PIP, "$VIRTUAL_ENV/pip.conf", .is_only_read = true, .is_in_project = true },
	{ TOOL_UV, FORMAT_TOML, "/etc/uv/uv.toml", .is_only_read = true },
	{ TOOL_UV, FORMAT_TOML, "$XDG_CONFIG_HOME/uv/uv.toml", "UV_CONFIG_FILE",
	  .moved = "xdg/config/uv/" },

	{ TOOL_GO, FORMAT_GO_ENV, "$XDG_CONFIG_HOME/go/env", "GOENV", .stop = "GOPROXY=off\nGOSUMDB=off\n" },

	{ TOOL_CARGO, FORMAT_TOML, "${CARGO_HOME:-~/.cargo}/config", .moved = "cargo/",
	  .reader = READER_CARGO },
	{ TOOL_CARGO, FORMAT_TOML, "${CARGO_HOME:-~/.cargo}/config.toml", .moved = "cargo/",
	  .reader = READER_CARGO },
	{ TOOL_CARGO, FORMAT_TOML, "${CARGO_HOME:-~/.cargo}/credentials.toml", .is_only_read = true },

	{ TOOL_MAVEN, FORMAT_XML, "~/.m2/settings.xml", .moved = "maven/.m2/" },
	{ TOOL_MAVEN, FORMAT_XML, "~/.m2/toolchains.xml", .moved = "maven/.m2/" },
	{ TOOL_MAVEN, FORMAT_SCRIPT, "~/.mavenrc", .reader = READER_ALWAYS, .stop = "" },

	{ TOOL_GRADLE, FORMAT_PROPERTIES, GRADLE_HOME "/gradle.properties",
	  .moved = "gradle/", .stop = "withheld=\\uXXXX\n" },
	{ TOOL_GRADLE, FORMAT_SCRIPT, GRADLE_HOME "/init.gradle*", .moved = "gradle/",
	  .stop = GRADLE_STOP },
	{ TOOL_GRADLE, FORMAT_SCRIPT, GRADLE_HOME "/init.d/*.gradle*", .moved = "gradle/init.d/",
	  .stop = GRADLE_STOP },

	{ TOOL_GH, FORMAT_YAML, GH_HOME "/config.yml", .moved = "xdg/config/gh/" },
	{ TOOL_GH, FORMAT_YAML, GH_HOME "/hosts.yml", .moved = "xdg/config/gh/" },

	/* ssh keeps the first value that it reads, so this also overrules /etc/ssh. */
	{ TOOL_SSH, FORMAT_KEYWORDS, "~/.ssh/config", .reader = READER_ALWAYS, .preamble = "ControlPath none\n" },

	{ TOOL_GPG, FORMAT_KEYWORDS, "${GNUPGHOME:-~/.gnupg}/gpg.conf", .moved = "gnupg/" },
	{ TOOL_GPG, FORMAT_KEYWORDS, "${GNUPGHOME:-~/.gnupg}/common.conf", .moved = "gnupg/" },
};
/* clang-format on */

const size_t tool_file_count = COUNT_OF(tool_files);

static const char *skip_separators(const char *text)
{
	while (*text == '-' || *text == '_' || *text == '.')
		text++;
	return text;
}

/* The pattern ends at a space. */
static bool matches(const char *key, const char *pattern)
{
	const char *after_star = NULL, *retry = NULL;

	for (;;) {
		key = skip_separators(key);
		pattern = skip_separators(pattern);
		bool has_ended = *pattern == ' ' || *pattern == '\0';

		if (*pattern == '*') {
			after_star = ++pattern;
			retry = key;
		} else if (*key == '\0') {
			return has_ended;
		} else if (!has_ended && tolower((unsigned char)*key) == tolower((unsigned char)*pattern)) {
			key++, pattern++;
		} else if (after_star) {
			key = ++retry;
			pattern = after_star;
		} else {
			return false;
		}
	}
}

static const char *next_pattern(const char *patterns)
{
	const char *space = strchr(patterns, ' ');

	return space ? space + 1 : NULL;
}

bool key_matches(const char *key, const char *patterns)
{
	for (; patterns; patterns = next_pattern(patterns))
		if (matches(key, patterns))
			return true;
	return false;
}

enum role tool_role(const struct tool *tool, const char *key)
{
	for (enum role role = ROLE_SECRET; role < ROLE_COUNT; role++)
		if (key_matches(key, tool->keys[role]))
			return role;
	return ROLE_NONE;
}

const char *tool_key_of_variable(const struct tool *tool, const char *assignment)
{
	for (const char *pattern = tool->variables; pattern; pattern = next_pattern(pattern)) {
		if (pattern[0] != assignment[0] || pattern[1] != assignment[1])
			continue;
		size_t length = strcspn(pattern, " *");
		bool is_prefix = pattern[length] == '*';

		if (strncmp(assignment, pattern, length) == 0 && is_prefix != (assignment[length] == '='))
			return is_prefix ? assignment + length : assignment;
	}
	return NULL;
}
