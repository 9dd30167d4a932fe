common_library = static_library('common',
  files(
    'buffer.c',
    'client_hello.c',
    'dns.c',
    'error.c',
    'file.c',
    'json.c',
    'memory.c',
    'path.c',
    'record.c',
    'redact.c',
    'text.c',
    'units.c',
  ),
  include_directories: root_include)
common_dep = declare_dependency(link_with: common_library, include_directories: root_include)
