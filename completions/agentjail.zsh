#compdef agentjail agentjail-observer

_agentjail_profiles() {
	local -a names=(base ci ci-base ci-shared claude code-hosts codex coding debug gateway gemini git-ssh go-storage
		gpg ipc offline opencode proxy readonly registries toolchains workspace
		claude-connectors cline copilot model-providers pi qwen
		{${XDG_CONFIG_HOME:-~/.config},/etc}/agentjail/profiles/*.ini(N:t:r))

	if [[ $PREFIX == (*/*|[.~]*) ]]; then
		_files -g '*.ini'
	else
		_wanted profiles expl profile compadd -a names
	fi
}

_agentjail_runs() {
	local -a ids=(${XDG_STATE_HOME:-~/.local/state}/agentjail/runs/*(N:t))

	_wanted runs expl run compadd -a ids || _files -/
}

_agentjail_live_runs() {
	local -a ids=(${XDG_STATE_HOME:-~/.local/state}/agentjail/live/*.record(N:t:r))

	_wanted runs expl 'live run' compadd -a ids
}

_agentjail_observer() {
	local -a target=('--pid=[the cgroup of this process]:pid:_pids' '--cgroup=[this cgroup]:cgroup:_files -/'
		'--container=[this container]:id: ')
	local -a loading=('--buffer=[the ring buffer of each run]:size: ' '--verbose[show why the kernel refused a program]')

	case $command in
	attach)
		_arguments $help $target '*'{-p+,--profile=}'[the policy]:profile:_agentjail_profiles' \
			'--audit[record refusals, and enforce nothing]' '--record=[the run folder]:folder:_files -/' \
			'--network-only[apply only the network rules]' '--until-exit[detach when the processes end]' \
			{-C+,--workspace=}'[the workspace of the profile]:folder:_files -/' \
			'*--env=[a variable for the profile]:name=value: ' '*--resolver=[a DNS server to trust]:address: ' \
			'--metadata-only[record only connections]' '*--port=[only this port]:port: ' \
			'*--network=[only this network]:CIDR: ' '*--label=[keep a label in the record]:key=value: ' \
			'--user=[who writes the record]:user:_users' $loading
		;;
	detach) _arguments $help $target ;;
	enforce) _arguments $help $target '1:state:(on off)' ;;
	list) ;;
	locate) _files ;;
	*)
		_arguments $help '--version[show the version]' '--socket=[where to listen]:path:_files' \
			'--group=[who may use the socket]:group:_groups' $loading \
			'--runs-per-user=[how many runs a user may have]:count: ' '1:command:(attach detach enforce list locate)'
		;;
	esac
}

_agentjail_launcher() {
	local -a commands=('doctor:what this host can enforce' 'show:the merged policy' 'why:one verdict, and its rule'
		'learn:write a profile for a trusted command' 'ps:list the live runs' 'allow:answer refusals'
		'trust:use the rules of this project' 'wrap:always start a command in a jail' 'unwrap:undo wrap'
		'diff:what a run changed' 'undo:take back what a run changed'
		'kill:end a live run' 'report:what a run did' 'top:watch the live runs'
		'runs:list past runs' 'verify:check a run against its seal'
		'export:send runs to OpenTelemetry or SQLite' 'prune:remove old runs')
	local -a run=($help
		'*'{-p+,--profile=}'[add a profile]:profile:_agentjail_profiles'
		'--agent=[the add-on for an agent]:agent:(claude cline codex copilot gemini opencode pi qwen none)'
		{-C+,--workspace=}'[the folder to work in]:folder:_files -/'
		'*--read=[allow reading]:path:_files' '*--write=[allow writing]:path:_files'
		'*--state=[allow writing a folder, and make it]:folder:_files -/'
		'*--hide=[refuse all access]:path:_files' '*--protect=[refuse changes]:path:_files'
		'*--allow-exec=[allow running]:path:_files' '*--allow-socket=[allow a unix socket]:path:_files'
		'*--allow-host=[allow a host]:host: ' '*--deny-host=[refuse a host]:host: '
		'*--allow-port=[allow a port on allowed hosts]:port: ' '*--allow-listen=[let other machines connect]:port: '
		'*--env=[pass or set a variable]:variable:_parameters -g "*export*"'
		'--memory=[limit memory]:size: ' '--cpus=[limit CPU]:count: ' '--pids=[limit processes]:count: '
		'--timeout=[limit time]:duration: '
		'--max-tokens=[limit model tokens]:count: ' '--broker[keep the key or login outside the jail]'
		'*--broker-env=[keep a variable outside, for these hosts]:NAME=HOST: '
		'*--allow-git=[allow fetching and pushing one repository]:URL: '
		'*--allow-request=[allow a method and path on a host]:METHOD HOST/PATH: '
		'*--require=[refuse to run without a layer]:layer:_sequence compadd - gate cgroup mounts'
		'--checkpoint[save the workspace for undo]' '--no-checkpoint[do not save the workspace]'
		'--no-gate[limit TCP by port alone]' '--audit[let refused hosts through, and record them]'
		'--no-notice[do not tell the agent about the jail]'
		'--trace[record refused files]' '--observe[record processes, denials and TLS plaintext]'
		'*--secret-file=[raise an alert if its content leaves]:file:_files'
		'--stop-on=[end the run at its first alert]:what:(alert)'
		'--record=[the run folder]:folder:_files -/' '*--label=[keep a label in the record]:key=value: '
		{-q,--quiet}'[print only errors]')
	local json='--json[print JSON]' content='--content[include prompts, replies and bodies]'
	local output=({-o+,--output=}'[write to a file]:file:_files')

	case $command in
	doctor | ps) _arguments $help $json ;;
	show) _arguments $run $json ;;
	why) _arguments $run $json '1:action:(read write exec connect)' '2:target:_files' ;;
	learn) _arguments $run $output ;;
	allow)
		_arguments $run $json '--save[keep the rule for this workspace]' '--dismiss[answer no]' \
			'--revoke[take a saved rule back]' '1:run:_agentjail_live_runs' '2:host: '
		;;
	trust) _arguments $help '--yes[do not ask]' '--revoke[take the trust back]' ;;
	wrap) _arguments $run '*:command:_command_names -e' ;;
	unwrap) _arguments $help '*:command:_files -W ${XDG_DATA_HOME:-~/.local/share}/agentjail/bin' ;;
	kill) _arguments $help '1:run:_agentjail_live_runs' ;;
	top) _arguments $help ;;
	report)
		_arguments $help $json $output $content '--format=[the format]:format:(text json markdown html)' \
			{-a,--all}'[fold and shorten nothing]' '--color=[when to use colour]:when:(auto always never)' \
			'--fail-on=[exit with 1 on these]:condition:_sequence compadd - deny alert gap' \
			'--events[list the events]' {-f,--follow}'[list the events until the run ends]' \
			'--tree[show the processes]' '--exchange=[show one request in full]:id: ' \
			'*--process=[only this process]:name or pid: ' '*--host=[only this host]:host: ' \
			'*--verdict=[only these verdicts]:verdict:_sequence compadd - allow deny would-deny' \
			'*--type=[only these types]:type:_sequence compadd - start end exec exit dns connect listen file syscall signal tls http ws llm tool_result secrets checkpoint answer gap mode' \
			'1:run:_agentjail_runs'
		;;
	runs)
		_arguments $help $json '--host=[that reached for this host]:host: ' \
			'*--label=[that have this label]:key=value: ' '--since=[that started since]:duration or date: ' \
			'--severity=[with a finding this grave]:level:(low medium high critical)' '*:folder:_files -/'
		;;
	verify) _arguments $help '--digest=[the digest that was kept elsewhere]:SHA-256: ' '1:run:_agentjail_runs' ;;
	export)
		_arguments $help $content '--otlp=[send traces there]:URL: ' '--sqlite=[add to a database]:file:_files' \
			'--retry-for=[how long to try one batch]:duration: ' '*:run:_agentjail_runs'
		;;
	diff) _arguments $help $json '--stat[a line for each file]' '1:run:_agentjail_runs' ;;
	undo)
		_arguments $help {-n,--dry-run}'[only say what would happen]' \
			{-f,--force}'[also restore files that changed again]' \
			'--protected[only the files that steer later runs]' '1:run:_agentjail_runs'
		;;
	prune)
		_arguments $help '--older-than=[remove older runs]:duration: ' '--max-size=[the size of all runs]:size: ' \
			{-n,--dry-run}'[only say what would go]' {-q,--quiet}'[print only errors]'
		;;
	*)
		if ((CURRENT == 2)) && [[ $PREFIX != -* ]]; then
			_describe command commands
		else
			_arguments $run '--version[show the version]'
		fi
		;;
	esac
}

local command expl help='--help[show help]'
local -i dashes=${words[(i)--]}

if ((dashes < CURRENT)); then
	shift $dashes words
	((CURRENT -= dashes))
	_normal
	return
fi
if ((CURRENT > 2)) && [[ $words[2] != -* ]]; then
	command=$words[2]
	shift words
	((CURRENT--))
fi
if [[ $service == agentjail-observer ]]; then
	_agentjail_observer
else
	_agentjail_launcher
fi
