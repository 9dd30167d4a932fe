machine_flags = {
  'aarch64': ['-D__TARGET_ARCH_arm64', '-D__aarch64__'],
  'x86_64': ['-D__TARGET_ARCH_x86', '-D__x86_64__'],
}
wanted = get_option('observer').require(host_machine.cpu_family() in machine_flags,
  error_message: 'the observer knows the registers and system calls of x86-64 and arm64 only')
clang = find_program('clang', native: true, required: wanted)
libbpf_dep = dependency('libbpf', version: '>= 1.0', required: wanted)
have_observer = clang.found() and libbpf_dep.found()
if not have_observer
  subdir_done()
endif

# Each NAME.bpf.c becomes an object, which the observer carries as the bytes from bpf_NAME to bpf_NAME_end.
bpf_names = [
  'census',
  'denials',
  'lsm',
  'network',
  'process',
  'syscalls',
  'tls',
]

multiarch = run_command(cc.cmd_array(), '-print-multiarch', check: false).stdout().strip()
bpf_flags = [
  '-target', 'bpf', '-mcpu=v3', '-O2', '-g', '-std=gnu11', machine_flags[host_machine.cpu_family()],
  '-Wall', '-Wextra', '-Wno-unused-parameter', '-Wno-missing-field-initializers', '-fno-stack-protector',
  '-iquote', meson.project_source_root(),
  '-idirafter', libbpf_dep.get_variable(pkgconfig: 'includedir'),
  '-idirafter', meson.get_external_property('sys_root', '') + '/usr/include' / multiarch,
]
if get_option('werror')
  bpf_flags += '-Werror'
endif

bpf_objects = []
foreach name : bpf_names
  object = custom_target(input: name + '.bpf.c', output: name + '.bpf.o', depfile: name + '.bpf.d',
    command: [clang, bpf_flags, '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'])
  bpf_objects += custom_target(input: ['embed.S', object], output: name + '.embedded.o',
    command: [cc.cmd_array(), '-DNAME=bpf_' + name, '-DNAME_END=bpf_@0@_end'.format(name),
      '-DOBJECT="@INPUT1@"', '-c', '@INPUT0@', '-o', '@OUTPUT@'])
endforeach
