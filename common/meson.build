common_library = static_library('common',
  files(
    'alert.c',
    'buffer.c',
    'client_hello.c',
    'dns.c',
    'error.c',
    'file.c',
    'json.c',
    'json_document.c',
    'json_view.c',
    'loop.c',
    'memory.c',
    'mention.c',
    'message.c',
    'path.c',
    'places.c',
    'proc.c',
    'record.c',
    'record_reader.c',
    'redact.c',
    'redactor.c',
    'resolve.c',
    'secret_names.c',
    'secret_shapes.c',
    'secret_spellings.c',
    'secret_values.c',
    'stamp.c',
    'store.c',
    'table.c',
    'text.c',
    'units.c',
  ),
  include_directories: root_include)
common_dep = declare_dependency(link_with: common_library, include_directories: root_include)

# Apart from the rest, so that only the programs that confine a helper link libseccomp.
seccomp_dep = dependency('libseccomp', kwargs: embedded)
sandbox_dep = declare_dependency(
  link_with: static_library('sandbox', 'sandbox.c', dependencies: [common_dep, seccomp_dep]),
  dependencies: [common_dep, seccomp_dep])

# Likewise for libmd.
seal_dep = declare_dependency(
  link_with: static_library('seal', 'seal.c', dependencies: [common_dep, dependency('libmd', kwargs: embedded)]),
  dependencies: common_dep)
