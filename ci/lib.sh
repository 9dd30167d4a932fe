# shellcheck shell=bash
# Shared by the scripts in this folder. docs/ci.md describes the AGENTJAIL_CI_* variables.

fail() {
	echo "agentjail: $*" >&2
	exit 125
}

# is_on NAME: whether that variable says true. A misspelling must not pass for false.
is_on() {
	case ${!1:-false} in
	true) return 0 ;;
	false) return 1 ;;
	*) fail "$1 must be true or false" ;;
	esac
}

[ -n "${AGENTJAIL_CI_FOLDER:-}" ] || fail "AGENTJAIL_CI_FOLDER must name a folder outside the checkout"
# shellcheck source=scripts/lib.sh
. "$(dirname "${BASH_SOURCE[0]}")/../scripts/lib.sh"

checkout=$(realpath "${GITHUB_WORKSPACE:-${CI_PROJECT_DIR:-.}}")
folder=$(realpath -m "$AGENTJAIL_CI_FOLDER")
# shellcheck disable=SC2034
programs=$folder/bin
# shellcheck disable=SC2034
result=$folder/result

refuse_if_in_checkout() {
	[[ $(realpath -m "$1")/ != "$checkout"/* ]] || fail "$1 is in the checkout, which the agent and its input control"
}
