checkpoint_needs = [sandbox_dep]
have_checkpoint = true
foreach name : ['libgit2', 'nettle']
  checkpoint_needs += dependency(name, required: get_option('checkpoint'))
  have_checkpoint = have_checkpoint and checkpoint_needs[-1].found()
endforeach
if not have_checkpoint
  subdir_done()
endif

checkpoint_library = static_library('checkpoint',
  files(
    'git/history.c',
    'git/ignore.c',
    'git/layout.c',
    'git/library.c',
    'git/patch.c',
    'git/refs.c',
    'git/worktrees.c',
    'store/collect.c',
    'store/compare.c',
    'store/content.c',
    'store/hash.c',
    'store/pack.c',
    'store/point.c',
    'store/store.c',
    'store/tree.c',
    'workspace/folder.c',
    'workspace/replace.c',
    'workspace/restore.c',
    'workspace/scan.c',
    'workspace/scope.c',
    'workspace/selection.c',
  ),
  dependencies: checkpoint_needs)
checkpoint_dep = declare_dependency(link_with: checkpoint_library, dependencies: checkpoint_needs)

executable('agentjail-checkpoint',
  files(
    'commands/confine.c',
    'commands/diff.c',
    'commands/keep.c',
    'commands/prune.c',
    'commands/request.c',
    'commands/subject.c',
    'commands/tally.c',
    'commands/undo.c',
    'commands/vouch.c',
    'main.c',
  ),
  dependencies: checkpoint_dep,
  install: true)
