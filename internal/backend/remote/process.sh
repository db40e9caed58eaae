# Runs one command and watches over it. Given: talaria_id, talaria_dir, talaria_pty, and
# talaria_setup, which the command's shell reads first.
#
# Each line of input is escaped data for the command, and an empty one closes the command's
# input. The end of input means that Talaria wants it stopped, or has died.
#
# Names that are set before the command begins have a prefix, lest they replace its variables.

[ -d "$talaria_dir" ] || { say missing; exit; }
if [ "$talaria_pty" = true ]; then
	script --version </dev/null 2>&1 | grep -q util-linux || { say no-pty; exit; }
fi
cd "$talaria_dir" && talaria_tmp=$(mktemp -d) && mkfifo "$talaria_tmp/input" "$talaria_tmp/ready" || exit
printf '%s\n' "$talaria_setup" >"$talaria_tmp/setup" || exit
cat >"$talaria_tmp/launch" <<'END' || exit
export TALARIA_OWNER=$1
talaria_shell=$(command -v bash || command -v sh)
exec "$talaria_shell" -c '. "$1/setup"; shift; eval "$talaria_script"; { talaria_save; } 2>/dev/null' "${talaria_shell##*/}" "${0%/*}"
END
trap : HUP PIPE

# A process that has left the group still carries the variable, where there is a /proc to show it.
strays() { grep -ls "TALARIA_OWNER=$talaria_id" /proc/[0-9]*/environ | cut -d/ -f3; }
alive() {
	if [ -e /proc/self/stat ]; then # kill -0 would count zombies
		grep -qs ") [^Z] [0-9]* $pid " /proc/[0-9]*/stat || [ -n "$(strays)" ]
	else
		kill -0 "-$pid"
	fi
}
signal() {
	for stray in $(strays); do
		grep -qs ") . [0-9]* $pid " "/proc/$stray/stat" || kill "-$1" "$stray"
	done
	kill "-$1" "-$pid"
}

control() {
	trap '' HUP PIPE
	exec 4>"$talaria_tmp/input"
	read -r pid <"$talaria_tmp/ready"
	while IFS= read -r data; do
		if [ -z "$data" ]; then
			exec 4>&-
		else # in the background, so that a command that does not read cannot hide the end of input
			{ printf %b "$data" >&4; say wrote $?; } &
		fi
	done
	signal TERM
	kill -CONT "-$pid"
	naps=0
	while alive && [ $((naps += 1)) -le 20 ]; do sleep 0.1; done
	signal KILL
}
exec 3<&0
control <&3 2>/dev/null &
exec 3<&- </dev/null

# In the foreground, because a background job would ignore SIGINT and SIGQUIT for good.
talaria_setsid=$(command -v setsid) || set -m
(
	exec <"$talaria_tmp/input" 2>&1
	[ "$talaria_pty" != true ] || exec script -qefc "exec sh '$talaria_tmp/launch' $talaria_id" /dev/null
	exec $talaria_setsid sh "$talaria_tmp/launch" $talaria_id
)
code=$? controller=$!
set +m
exec 2>/dev/null

read -r pid <"$talaria_tmp/pid"
for part in $(cat "$talaria_tmp/before" "$talaria_tmp/after" | base64 | fold -w 400); do say state "$part"; done
rm -rf "$talaria_tmp"
if alive; then
	say exit $code lingers
	{ while alive; do sleep 2; done; kill $controller; } >/dev/null &
	wait $controller
	kill $!
else
	say exit $code
	kill $controller
	wait
fi
exit 0
