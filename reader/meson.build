reader_library = static_library('reader',
  files(
    'secrets/env_file.c',
    'secrets/fixtures.c',
    'secrets/learn.c',
    'secrets/search.c',
    'sessions/files.c',
    'sessions/formats.c',
    'sessions/session.c',
    # The decoder as a whole needs libraries that the launcher does without.
    '../decode/cut.c',
    '../decode/llm_prompt.c',
    '../decode/shell_tools.c',
    '../decode/shell_words.c',
    '../decode/tools.c',
  ),
  dependencies: [common_dep, policy_dep])
reader_dep = declare_dependency(link_with: reader_library, dependencies: [common_dep, policy_dep])
reader_main = files('main.c')
