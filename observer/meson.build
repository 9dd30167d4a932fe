objects_library = static_library('objects', 'core/objects.c', bpf_objects,
  dependencies: [common_dep, libbpf_dep])

subdir('decode')
subdir('locate')
