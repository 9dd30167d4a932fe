profile_files = files(
  'base.ini',
  'ci-base.ini',
  'ci-shared.ini',
  'ci.ini',
  'claude-connectors.ini',
  'claude.ini',
  'cline.ini',
  'code-hosts.ini',
  'codex.ini',
  'coding.ini',
  'copilot.ini',
  'debug.ini',
  'gateway.ini',
  'gemini.ini',
  'git-ssh.ini',
  'go-storage.ini',
  'gpg.ini',
  'ipc.ini',
  'model-providers.ini',
  'offline.ini',
  'opencode.ini',
  'pi.ini',
  'proxy.ini',
  'qwen.ini',
  'readonly.ini',
  'registries.ini',
  'toolchains.ini',
  'workspace.ini',
)

built_in_profiles = custom_target('built_in_profiles',
  input: profile_files, output: 'built_in_profiles.c', capture: true,
  command: [find_program('embed'), '@INPUT@'])

# For people to read and copy. The programs use the built-in text.
install_data(profile_files, install_dir: get_option('datadir') / 'agentjail/profiles')
