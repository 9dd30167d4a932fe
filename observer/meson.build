observer_shared_dep = declare_dependency(
  link_with: static_library('shared', files('shared/attach_options.c', 'shared/container_id.c', 'shared/read_only.c'),
    dependencies: sandbox_dep),
  dependencies: [policy_dep, sandbox_dep])

subdir('locate')

worker_library = static_library('worker',
  files(
    'survey/container.c',
    'survey/rules.c',
    'survey/start.c',
    'survey/survey.c',
    'survey/tables.c',
    'survey/tables_network.c',
    'survey/workload.c',
    'worker/attached.c',
    'worker/cgroup_places.c',
    'worker/confine.c',
    'worker/connections.c',
    'worker/core_client.c',
    'worker/decision.c',
    'worker/denials.c',
    'worker/files.c',
    'worker/host_names.c',
    'worker/output.c',
    'worker/processes.c',
    'worker/recorder.c',
    'worker/refusals.c',
    'worker/ring.c',
    'worker/texts.c',
    'worker/tls_capture.c',
    'worker/tls_prober.c',
    'worker/worker.c',
  ),
  dependencies: sandbox_dep)
worker_dep = declare_dependency(link_with: worker_library,
  dependencies: [observer_shared_dep, plan_dep, decode_dep, locate_dep])

worker_folder = get_option('prefix') / get_option('libexecdir') / 'agentjail'
executable('agentjail-worker', 'worker/main.c',
  dependencies: [worker_dep, dependency('libcap-ng')],
  install: true, install_dir: worker_folder)

# Root's program. It links nothing of survey/, worker/, locate/ or decode/.
executable('agentjail-observer',
  files(
    'core/attach.c',
    'core/attach_commands.c',
    'core/census.c',
    'core/cgroups.c',
    'core/client.c',
    'core/enforcer.c',
    'core/hooks.c',
    'core/listener.c',
    'core/main.c',
    'core/monitor.c',
    'core/objects.c',
    'core/pins.c',
    'core/privileges.c',
    'core/process.c',
    'core/registry.c',
    'core/run.c',
    'core/run_maps.c',
    'core/serve.c',
    'core/spawner.c',
    'core/surveyor.c',
    'core/target.c',
    'core/uprobe.c',
    'core/uprobe_multi.c',
    'core/uprobe_tracefs.c',
    'core/users.c',
    'core/worker_program.c',
  ),
  bpf_objects,
  c_args: '-DWORKER_FOLDER="@0@"'.format(worker_folder),
  dependencies: [observer_shared_dep, is_disabler(worker_dep) ? disabler() : libbpf_dep, dependency('libcap-ng'),
    dependency('threads')],
  install: true, install_dir: get_option('sbindir'))
