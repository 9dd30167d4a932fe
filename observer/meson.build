subdir('decode')
subdir('locate')

worker_library = static_library('worker',
  files(
    'worker/confine.c',
    'worker/connections.c',
    'worker/core_client.c',
    'worker/denials.c',
    'worker/files.c',
    'worker/output.c',
    'worker/processes.c',
    'worker/recorder.c',
    'worker/ring.c',
    'worker/settings.c',
    'worker/table.c',
    'worker/texts.c',
    'worker/tls_capture.c',
    'worker/tls_prober.c',
    'worker/worker.c',
  ),
  dependencies: [common_dep, dependency('libseccomp', required: wanted, disabler: true)])
worker_dep = declare_dependency(link_with: worker_library, dependencies: [policy_dep, decode_dep, locate_dep])

executable('agentjail-observer',
  files(
    'core/cgroups.c',
    'core/client.c',
    'core/hooks.c',
    'core/listener.c',
    'core/monitor.c',
    'core/objects.c',
    'core/privileges.c',
    'core/process.c',
    'core/run.c',
    'core/run_maps.c',
    'core/serve.c',
    'core/spawner.c',
    'core/uprobe.c',
    'core/uprobe_multi.c',
    'core/uprobe_tracefs.c',
    'core/users.c',
    'main.c',
  ),
  bpf_objects,
  dependencies: [worker_dep, libbpf_dep, dependency('libcap-ng'), dependency('threads')],
  install: true, install_dir: get_option('sbindir'))
