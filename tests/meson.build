cmocka_dep = dependency('cmocka')

# NAME: dependencies. The source is unit/test_NAME.c, fuzz/fuzz_NAME.c or programs/NAME.c.
unit_tests = {'common': [common_dep]}
fuzz_targets = {}
test_programs = {'imitate': [dependency('libseccomp')]}

# The policy and the launcher
libseccomp_filter_dep = declare_dependency(sources: files('unit/libseccomp_filter.c'), dependencies: launcher_dep)
unit_tests += {'policy': [policy_dep], 'filter': [libseccomp_filter_dep]}
fuzz_targets += {'profile': [policy_dep], 'git_config': [policy_dep]}
test_programs += {'probe': [dependency('libseccomp')], 'filter_cost': [libseccomp_filter_dep]}

# The gate
test_programs += {'open_as': [], 'race': [dependency('threads')], 'traffic': [dependency('openssl')]}
unit_tests += {'gate': [launcher_dep]}
fuzz_targets += {'dns': [common_dep], 'client_hello': [common_dep], 'request_head': [launcher_dep]}
fuzz_targets += {'udp_control': [launcher_dep]}

# The observer's core
if have_observer
  unit_tests += {'worker': [worker_dep], 'table': [common_dep]}
  fuzz_targets += {'kernel_events': [worker_dep]}
  test_programs += {'worker_powers': [worker_dep]}
endif

# Attaching
if have_observer
  fuzz_targets += {'workload': [worker_dep]}
  custom_target(input: 'programs/hold_tables.bpf.c', output: 'hold_tables.bpf.o', depfile: 'hold_tables.bpf.d',
    command: [clang, bpf_flags, '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'], build_by_default: true)
  enforcer_dep = declare_dependency(dependencies: [worker_dep, libbpf_dep, cmocka_dep], sources: [bpf_objects,
    files('../observer/core/enforcer.c', '../observer/core/pins.c', '../observer/core/objects.c')])
  test_programs += {'hold_tables': [enforcer_dep]}
endif

# Finding and capturing TLS
if have_observer
  tls_capture_dep = declare_dependency(dependencies: locate_dep, sources: files('../observer/worker/tls_capture.c'))
  unit_tests += {'locate': [locate_dep], 'tls_capture': [tls_capture_dep]}
  fuzz_targets += {'locate': [locate_dep]}
endif

# Decoding
unit_tests += {'redact': [common_dep]}
fuzz_targets += {'redact': [common_dep]}
if have_observer
  decoding_dep = declare_dependency(
    link_with: static_library('decoding', 'unit/decoding.c', c_args: ['-Wno-conversion', '-Wno-sign-conversion'],
      dependencies: [decode_dep, cmocka_dep, dependency('jansson'), dependency('libbrotlienc')]),
    dependencies: [decode_dep, dependency('jansson')])
  unit_tests += {
    'decode_alerts': [decoding_dep],
    'decode_http': [decoding_dep],
    'decode_llm': [decoding_dep],
    'decode_providers': [decoding_dep],
    'decode_websocket': [decoding_dep],
    'linker': [decode_dep],
  }
  fuzz_targets += {
    'aws_frames': [decode_dep],
    'decoder': [decode_dep, dependency('jansson')],
    'linker': [decode_dep],
    'view': [decode_dep, dependency('jansson')],
  }
  test_programs += {'replay_connection': [decode_dep]}
endif

# The agents' settings
unit_tests += {'settings': [policy_dep]}
fuzz_targets += {'settings': [policy_dep], 'agent_files': [policy_dep]}

# The user's tool settings
test_programs += {'read_settings': [tools_dep]}
fuzz_targets += {'tool_settings': [tools_dep]}

# The broker
if have_broker
  unit_tests += {'broker': [broker_dep]}
  fuzz_targets += {'broker_request': [broker_dep], 'broker_response': [broker_dep]}
endif

# Secrets in the workspace, and the agents' session files
unit_tests += {'reader': [reader_dep]}
fuzz_targets += {'reader': [reader_dep, dependency('jansson')]}

# Checkpoints
if have_checkpoint
  fuzz_targets += {'checkpoint': [checkpoint_dep]}
endif

# Reports
if have_report
  fuzz_targets += {'record': [report_dep, dependency('jansson')]}
endif

# Strict warnings are for the product; tests may be looser about integer types and constness.
test_args = ['-Wno-conversion', '-Wno-sign-conversion', '-Wno-write-strings', '-Wno-unused-parameter']

foreach name, dependencies : unit_tests
  test(name, executable('test_' + name, 'unit/test_@0@.c'.format(name),
    c_args: test_args, dependencies: dependencies + cmocka_dep))
endforeach

if get_option('fuzz')
  foreach name, dependencies : fuzz_targets
    executable('fuzz_' + name, 'fuzz/fuzz_@0@.c'.format(name),
      c_args: test_args, link_args: '-fsanitize=fuzzer', dependencies: dependencies)
  endforeach
else
  foreach name, dependencies : test_programs
    executable(name, 'programs/@0@.c'.format(name), c_args: test_args, dependencies: dependencies)
  endforeach
endif
