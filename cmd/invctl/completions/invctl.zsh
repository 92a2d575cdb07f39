#compdef invctl
_invctl() {
	local -a candidates
	candidates=(${(f)"$(invctl __complete "${(@)words[2,CURRENT]}" 2>/dev/null)"})
	if (( $#candidates )); then
		compadd -- $candidates
	else
		_files
	fi
}
if [[ $funcstack[1] == _invctl ]]; then
	_invctl "$@" # loaded from $fpath
else
	compdef _invctl invctl
fi
