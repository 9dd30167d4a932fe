plan_library = static_library('plan',
  files(
    'agent.c',
    'agent_providers.c',
    'agent_sandbox.c',
    'command.c',
    'git.c',
    'network.c',
    'notes.c',
    'paths.c',
    'pattern.c',
    'plan.c',
    'profile_files.c',
    'repository.c',
    'settle.c',
    'widen.c',
  ),
  dependencies: policy_dep)
plan_dep = declare_dependency(link_with: plan_library, dependencies: policy_dep)
