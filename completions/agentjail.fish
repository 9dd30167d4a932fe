# Whether the subcommand is one of the arguments. "run" stands for none.
function __agentjail_in
    set -l words (commandline -opc)
    contains -- -- $words; and return 1
    set -q words[2]; and not string match -q -- '-*' $words[2]; or set words[2] run
    contains -- $words[2] $argv
end

function __agentjail_at --argument-names position
    test (count (commandline -opc)) -eq $position; and __agentjail_in $argv[2..]
end

function __agentjail_state
    set -q XDG_STATE_HOME; and echo $XDG_STATE_HOME/agentjail; or echo ~/.local/state/agentjail
end

function __agentjail_runs
    set -l folders (__agentjail_state)/runs/*
    string replace -r '.*/' '' -- $folders
end

function __agentjail_live_runs
    set -l links (__agentjail_state)/live/*.record
    string replace -r '.*/(.*)\.record' '$1' -- $links
end

function __agentjail_profiles
    set -l config ~/.config
    set -q XDG_CONFIG_HOME; and set config $XDG_CONFIG_HOME
    set -l files {$config,/etc}/agentjail/profiles/*.ini
    string replace -r '.*/(.*)\.ini' '$1' -- $files
    printf '%s\n' base ci ci-base ci-shared claude code-hosts codex coding debug gateway gemini git-ssh go-storage \
        gpg ipc offline opencode proxy readonly registries toolchains workspace \
        claude-connectors cline copilot model-providers pi qwen
    string match -q '*/*' -- (commandline -ct); and __fish_complete_suffix .ini
end

# The words after "--" are a command of their own.
function __agentjail_command
    set -l words (commandline -opc)
    set -l dashes (contains -i -- -- $words)
    set -e words[1..$dashes]
    complete -C (string join ' ' -- (string escape -- $words) (commandline -ct))
end

complete -c agentjail -f
complete -c agentjail -n 'contains -- -- (commandline -opc)' -a '(__agentjail_command)'
complete -c agentjail -l help -d 'Show help'
complete -c agentjail -n '__agentjail_in run' -l version -d 'Show the version'

set -l first -c agentjail -n '__agentjail_at 1 run'
complete $first -a doctor -d 'What this host can enforce'
complete $first -a show -d 'The merged policy'
complete $first -a why -d 'One verdict, and its rule'
complete $first -a learn -d 'Write a profile for a trusted command'
complete $first -a ps -d 'List the live runs'
complete $first -a allow -d 'Answer refusals'
complete $first -a trust -d 'Use the rules of this project'
complete $first -a wrap -d 'Always start a command in a jail'
complete $first -a unwrap -d 'Undo wrap'
complete $first -a kill -d 'End a live run'
complete $first -a diff -d 'What a run changed'
complete $first -a undo -d 'Take back what a run changed'
complete $first -a report -d 'What a run did'
complete $first -a runs -d 'List past runs'
complete $first -a verify -d 'Check a run against its seal'
complete $first -a top -d 'Watch the live runs'
complete $first -a export -d 'Send runs to OpenTelemetry or SQLite'
complete $first -a prune -d 'Remove old runs'

complete -c agentjail -n '__agentjail_at 2 why' -a 'read write exec connect'
complete -c agentjail -n '__agentjail_at 3 why' -F
complete -c agentjail -n '__agentjail_at 2 allow kill' -a '(__agentjail_live_runs)'
complete -c agentjail -n '__agentjail_in allow' -l save -d 'Keep the rule for this workspace'
complete -c agentjail -n '__agentjail_in allow' -l dismiss -d 'Answer no'
complete -c agentjail -n '__agentjail_in allow trust' -l revoke -d 'Take it back'
complete -c agentjail -n '__agentjail_in trust' -l yes -d 'Do not ask'
complete -c agentjail -n '__agentjail_in wrap unwrap' -a '(__fish_complete_command)'
complete -c agentjail -n '__agentjail_in report verify export' -a '(__agentjail_runs; __fish_complete_directories)'
complete -c agentjail -n '__agentjail_in doctor show why ps allow report runs' -l json -d 'Print JSON'
complete -c agentjail -n '__agentjail_in learn report' -s o -l output -rF -d 'Write to a file'
complete -c agentjail -n '__agentjail_in report export' -l content -d 'Include prompts, replies and bodies'
complete -c agentjail -n '__agentjail_in run show why learn prune' -s q -l quiet -d 'Print only errors'

set -l run -c agentjail -n '__agentjail_in run show why learn wrap allow'
complete $run -s p -l profile -xa '(__agentjail_profiles)' -d 'Add a profile'
complete $run -l agent -xa 'claude cline codex copilot gemini opencode pi qwen none' -d 'The add-on for an agent'
complete $run -s C -l workspace -xa '(__fish_complete_directories)' -d 'The folder to work in'
complete $run -l read -rF -d 'Allow reading'
complete $run -l write -rF -d 'Allow writing'
complete $run -l state -rF -d 'Allow writing a folder, and make it'
complete $run -l hide -rF -d 'Refuse all access'
complete $run -l protect -rF -d 'Refuse changes'
complete $run -l allow-exec -rF -d 'Allow running'
complete $run -l allow-socket -rF -d 'Allow a unix socket'
complete $run -l allow-host -x -d 'Allow a host'
complete $run -l deny-host -x -d 'Refuse a host'
complete $run -l allow-port -x -d 'Allow a port on allowed hosts'
complete $run -l allow-listen -x -d 'Let other machines connect'
complete $run -l env -xa '(set -xn)' -d 'Pass or set a variable'
complete $run -l memory -x -d 'Limit memory'
complete $run -l cpus -x -d 'Limit CPU'
complete $run -l pids -x -d 'Limit processes'
complete $run -l timeout -x -d 'Limit time'
complete $run -l max-tokens -x -d 'Limit model tokens'
complete $run -l broker -d 'Keep the key or login outside the jail'
complete $run -l broker-env -x -d 'Keep a variable outside, for these hosts'
complete $run -l allow-git -x -d 'Allow fetching and pushing one repository'
complete $run -l allow-request -x -d 'Allow a method and path on a host'
complete $run -l require -xa '(__fish_append , gate cgroup mounts)' -d 'Refuse to run without a layer'
complete $run -l checkpoint -d 'Save the workspace for undo'
complete $run -l no-checkpoint -d 'Do not save the workspace'
complete $run -l no-gate -d 'Limit TCP by port alone'
complete $run -l audit -d 'Let refused hosts through, and record them'
complete $run -l no-notice -d 'Do not tell the agent about the jail'
complete $run -l trace -d 'Record refused files'
complete $run -l observe -d 'Record processes, denials and TLS plaintext'
complete $run -l record -xa '(__fish_complete_directories)' -d 'The run folder'
complete $run -l secret-file -rF -d 'Raise an alert if its content leaves'
complete $run -l stop-on -xa alert -d 'End the run at its first alert'
complete $run -l label -x -d 'Keep a label in the record'

set -l report -c agentjail -n '__agentjail_in report'
complete $report -l format -xa 'text json markdown html' -d 'The format'
complete $report -s a -l all -d 'Fold and shorten nothing'
complete $report -l color -xa 'auto always never' -d 'When to use colour'
complete $report -l fail-on -xa '(__fish_append , deny alert gap)' -d 'Exit with 1 on these'
complete $report -l events -d 'List the events'
complete $report -s f -l follow -d 'List the events until the run ends'
complete $report -l tree -d 'Show the processes'
complete $report -l exchange -x -d 'Show one request in full'
complete $report -l process -x -d 'Only this process'
complete $report -l host -x -d 'Only this host'
complete $report -l verdict -xa '(__fish_append , allow deny would-deny)' -d 'Only these verdicts'
complete $report -l type -d 'Only these types' \
    -xa '(__fish_append , start end exec exit dns connect listen file syscall signal tls http ws llm tool_result secrets checkpoint answer gap mode)'

set -l runs -c agentjail -n '__agentjail_in runs'
complete $runs -a '(__fish_complete_directories)'
complete $runs -l host -x -d 'That reached for this host'
complete $runs -l label -x -d 'That have this label'
complete $runs -l since -x -d 'That started since'
complete $runs -l severity -xa 'low medium high critical' -d 'With a finding this grave'
complete -c agentjail -n '__agentjail_in verify' -l digest -x -d 'The digest that was kept elsewhere'

set -l export -c agentjail -n '__agentjail_in export'
complete $export -l otlp -x -d 'Send traces there'
complete $export -l sqlite -rF -d 'Add to a database'
complete $export -l retry-for -x -d 'How long to try one batch'

complete -c agentjail -n '__agentjail_in diff undo' -a '(__agentjail_runs; __fish_complete_directories)'
complete -c agentjail -n '__agentjail_in diff' -l stat -d 'A line for each file'
complete -c agentjail -n '__agentjail_in diff' -l json -d 'Print JSON'
complete -c agentjail -n '__agentjail_in undo' -s n -l dry-run -d 'Only say what would happen'
complete -c agentjail -n '__agentjail_in undo' -s f -l force -d 'Also restore files that changed again'
complete -c agentjail -n '__agentjail_in undo' -l protected -d 'Only the files that steer later runs'

set -l prune -c agentjail -n '__agentjail_in prune'
complete $prune -l older-than -x -d 'Remove older runs'
complete $prune -l max-size -x -d 'The size of all runs'
complete $prune -s n -l dry-run -d 'Only say what would go'
