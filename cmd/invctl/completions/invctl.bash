# bash completion for invctl
_invctl() {
	local candidate
	COMPREPLY=()
	while IFS= read -r candidate; do
		COMPREPLY+=("$candidate")
	done <<<"$(invctl __complete "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)"
	[[ -n ${COMPREPLY[0]} ]] || COMPREPLY=()
}
complete -o default -F _invctl invctl
