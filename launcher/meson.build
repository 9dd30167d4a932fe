subdir('gate')

launcher_sources = gate_sources + files(
  'changes/guard.c',
  'changes/snapshot.c',
  'commands/doctor.c',
  'commands/learn.c',
  'commands/learn_reduce.c',
  'commands/learn_witness.c',
  'commands/live.c',
  'commands/options.c',
  'commands/output.c',
  'commands/show.c',
  'commands/why.c',
  'confine/capabilities.c',
  'confine/cgroup.c',
  'confine/cgroup_limits.c',
  'confine/cgroup_scope.c',
  'confine/cgroup_tree.c',
  'confine/filter.c',
  'confine/landlock.c',
  'confine/mounts.c',
  'confine/seccomp.c',
  'confine/syscalls.c',
  'confine/syscalls_allowed.c',
  'confine/syscalls_refused.c',
  'confine/syscalls_supervisor.c',
  'helpers/helpers.c',
  'record/run_folder.c',
  'summary/refusals.c',
  'supervisor/child.c',
  'supervisor/control.c',
  'supervisor/creation.c',
  'supervisor/descendants.c',
  'supervisor/janitor.c',
  'supervisor/machine.c',
  'supervisor/observe.c',
  'supervisor/retention.c',
  'supervisor/run.c',
  'supervisor/supervisor.c',
)
launcher_libraries = [plan_dep, sandbox_dep, dependency('libcap-ng', kwargs: embedded), dependency('threads')]

launcher_library = static_library('launcher', launcher_sources, dependencies: launcher_libraries)
launcher_dep = declare_dependency(link_with: launcher_library, dependencies: launcher_libraries)

executable('agentjail', 'main.c', dependencies: launcher_dep, install: true)
