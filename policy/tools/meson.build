tools_libraries = [policy_dep, dependency('expat', kwargs: embedded), dependency('yaml-0.1', kwargs: embedded)]
tools_library = static_library('tools',
  files(
    'cleaner.c',
    'fallback.c',
    'format_git.c',
    'format_lines.c',
    'format_toml.c',
    'format_xml.c',
    'format_yaml.c',
    'logins.c',
    'secrets.c',
    'tools.c',
  ),
  dependencies: tools_libraries)
tools_dep = declare_dependency(link_with: tools_library, dependencies: tools_libraries)
