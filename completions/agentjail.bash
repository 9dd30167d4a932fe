# shellcheck shell=bash
# Completion for agentjail and agentjail-observer, with bash-completion.

_agentjail_offer() {
	local word
	for word in "$@"; do
		[[ $word != "$cur"* ]] || COMPREPLY+=("$word")
	done
}

# For a list with commas.
_agentjail_offer_more() {
	local start=${cur%"${cur##*,}"}
	_agentjail_offer "${@/#/$start}"
}

# _agentjail_offer_names ENDING FOLDER...: the names of the files there with that ending, without it.
_agentjail_offer_names() {
	local folder file
	for folder in "${@:2}"; do
		for file in "$folder"/*"$1"; do
			[[ -e $file ]] || continue
			file=${file##*/}
			[[ $file == *[^[:alnum:]._-]* ]] || _agentjail_offer "${file%"$1"}"
		done
	done
}

_agentjail_offer_profiles() {
	if [[ $cur == */* || $cur == [.~]* ]]; then
		_filedir ini
		return
	fi
	_agentjail_offer base ci ci-base ci-shared claude code-hosts codex coding debug gateway gemini git-ssh go-storage \
		gpg ipc offline opencode proxy readonly registries toolchains workspace \
		claude-connectors cline copilot model-providers pi qwen
	_agentjail_offer_names .ini "${XDG_CONFIG_HOME:-$HOME/.config}/agentjail/profiles" /etc/agentjail/profiles
}

# Fails if the word before is no option that takes a value.
_agentjail_offer_value() {
	case $prev in
	-p | --profile) _agentjail_offer_profiles ;;
	-C | --workspace | --record | --cgroup) _filedir -d ;;
	-o | --output | --read | --write | --state | --hide | --protect | --allow-exec | --allow-socket | --secret-file | --sqlite | --socket)
		_filedir
		;;
	--agent) _agentjail_offer claude cline codex copilot gemini opencode pi qwen none ;;
	--env) mapfile -t COMPREPLY < <(compgen -e -- "$cur") ;;
	--user) mapfile -t COMPREPLY < <(compgen -u -- "$cur") ;;
	--group) mapfile -t COMPREPLY < <(compgen -g -- "$cur") ;;
	--require) _agentjail_offer_more gate cgroup mounts ;;
	--format) _agentjail_offer text json markdown html ;;
	--stop-on) _agentjail_offer alert ;;
	--severity) _agentjail_offer low medium high critical ;;
	--color) _agentjail_offer auto always never ;;
	--fail-on) _agentjail_offer_more deny alert gap ;;
	--verdict) _agentjail_offer_more allow deny would-deny ;;
	--type)
		_agentjail_offer_more start end exec exit dns connect listen file syscall signal tls http ws llm \
			tool_result secrets checkpoint answer gap mode
		;;
	--allow-host | --deny-host | --allow-port | --allow-listen | --memory | --cpus | --pids | --timeout | --label | \
		--broker-env | --allow-git | --allow-request | --max-tokens | --since | --digest | \
		--exchange | --process | --host | --otlp | --retry-for | --older-than | --max-size | --buffer | \
		--runs-per-user | --pid | --container | --resolver | --port | --network) ;;
	*) return 1 ;;
	esac
}

_agentjail_offer_options() {
	local run=(--profile --agent --workspace --read --write --state --hide --protect --allow-exec --allow-host --deny-host
		--allow-port --allow-listen --allow-socket --env --memory --cpus --pids --timeout --require --no-gate --audit
		--no-notice --broker --broker-env --allow-git --allow-request --max-tokens
		--checkpoint --no-checkpoint --trace --observe --secret-file --stop-on --record --label --quiet)

	case $1 in
	doctor | ps) _agentjail_offer --json ;;
	show | why) _agentjail_offer "${run[@]}" --json ;;
	learn) _agentjail_offer "${run[@]}" --output ;;
	wrap) _agentjail_offer "${run[@]}" ;;
	report)
		_agentjail_offer --format --json --output --all --content --fail-on --color --events --follow --tree \
			--exchange --process --host --type --verdict
		;;
	runs) _agentjail_offer --host --label --since --severity --json ;;
	verify) _agentjail_offer --digest ;;
	export) _agentjail_offer --otlp --sqlite --content --retry-for ;;
	diff) _agentjail_offer --stat --json ;;
	undo) _agentjail_offer --dry-run --force --protected ;;
	prune) _agentjail_offer --older-than --max-size --dry-run --quiet ;;
	allow) _agentjail_offer --save --dismiss --revoke --json --workspace --read --write --allow-socket ;;
	trust) _agentjail_offer --yes --revoke --workspace ;;
	kill | top | unwrap) ;;
	*) _agentjail_offer "${run[@]}" --version ;;
	esac
	_agentjail_offer --help
}

_agentjail() {
	local cur prev words cword i state=${XDG_STATE_HOME:-$HOME/.local/state}/agentjail
	_init_completion -s || return

	for ((i = 1; i < COMP_CWORD; i++)); do
		if [[ ${COMP_WORDS[i]} == -- ]]; then
			_command_offset $((i + 1))
			return
		fi
	done
	_agentjail_offer_value && return
	if [[ $cur == -* ]]; then
		_agentjail_offer_options "${words[1]}"
		return
	fi
	case $cword:${words[1]} in
	1:*) _agentjail_offer doctor show why learn ps allow trust wrap unwrap kill diff undo report runs verify top export prune ;;
	2:why) _agentjail_offer read write exec connect ;;
	3:why) [[ $prev == connect ]] || _filedir ;;
	2:allow | 2:kill) _agentjail_offer_names .record "$state/live" ;;
	*:runs) _filedir -d ;;
	*:wrap) mapfile -t COMPREPLY < <(compgen -c -- "$cur") ;;
	*:unwrap) _agentjail_offer_names "" "${XDG_DATA_HOME:-$HOME/.local/share}/agentjail/bin" ;;
	*:diff | *:undo | *:report | *:verify | *:export)
		_agentjail_offer_names "" "$state/runs"
		((${#COMPREPLY[@]})) || _filedir -d
		;;
	esac
}

_agentjail_observer() {
	local cur prev words cword
	_init_completion -s || return

	_agentjail_offer_value && return
	case $cword:${words[1]} in
	1:[!-]* | 1:) _agentjail_offer attach detach enforce list locate ;;
	*:locate) _filedir ;;
	*:attach)
		_agentjail_offer --pid --cgroup --container --record --profile --audit --network-only --until-exit \
			--workspace --env --resolver --metadata-only --port --network --label --user --buffer --verbose --help
		;;
	2:enforce) _agentjail_offer on off ;;
	*:detach | *:enforce) _agentjail_offer --pid --cgroup --container --help ;;
	*:list) ;;
	*) _agentjail_offer --socket --group --buffer --runs-per-user --verbose --help --version ;;
	esac
}

complete -F _agentjail agentjail
complete -F _agentjail_observer agentjail-observer
