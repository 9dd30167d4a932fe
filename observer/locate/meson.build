locate_dependencies = [
  observer_shared_dep,
  plan_dep,
  dependency('libelf', required: wanted, disabler: true),
  dependency('capstone', include_type: 'system', required: wanted, disabler: true),
]
locate_library = static_library('locate',
  files(
    'binary.c',
    'boringssl_stripped.c',
    'cache.c',
    'command.c',
    'gnutls.c',
    'go.c',
    'locate.c',
    'nss.c',
    'openssl.c',
    'openssl_stripped.c',
    'rustls.c',
    'rustls_aead.c',
    'script.c',
    'x86.c',
  ),
  dependencies: locate_dependencies)
locate_dep = declare_dependency(link_with: locate_library, dependencies: locate_dependencies)
