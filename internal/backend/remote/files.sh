# The file operations. Each takes a path, and fails with the words of the program that failed.

export LC_ALL=C COPYFILE_DISABLE=1
if stat -c %s / >/dev/null 2>&1; then
	format=-c record='%f %s %Y %n//' links=%h
else # BSD
	format=-f record='%Xp %z %m %N//' links=%l
fi

fail() { echo "$*" >&2; exit 1; }
exists() { stat -L $format $links "$1" >/dev/null || exit; }
enter() {
	exists "$1"
	[ -d "$1" ] || fail not a directory
	[ -r "$1" ] && cd "$1" || fail Permission denied
}
regular() {
	exists "$1"
	[ ! -d "$1" ] || fail is a directory
	[ -f "$1" ] || fail not a regular file
}

op_stat() { stat -L $format "${record% *}" "$1"; }

op_readdir() {
	enter "$1"
	find . -mindepth 1 -maxdepth 1 -exec stat $format "$record" {} + || : # an entry may vanish meanwhile
}

op_open() {
	regular "$1"
	[ -r "$1" ] || fail Permission denied
	say opened
	cat "$1"
}

op_remove() { if [ -d "$1" ] && [ ! -L "$1" ]; then rmdir "$1"; else rm "$1"; fi; }

# op_write PATH SIZE MODE reads the content from its input.
op_write() {
	target=$1
	if [ -L "$target" ]; then
		target=$(readlink -f "$target" && echo .) || fail the link leads nowhere
		target=${target%??} # the dot kept a name's own closing newlines
	fi
	if [ -e "$target" ]; then
		regular "$target"
		[ -w "$target" ] || fail Permission denied
	fi
	mkdir -p "${target%/*}/" && draft=$(mktemp "${target%/*}/.talaria.XXXXXX") || exit
	trap 'rm -f "$draft"' EXIT
	[ ! -e "$target" ] || cp -p "$target" "$draft" || exit # for its mode and owner
	cat >"$draft" || exit
	[ $(wc -c <"$draft") -eq "$2" ] || fail the content was cut short
	if [ ! -e "$target" ]; then
		chmod "$3" "$draft" && mv -f "$draft" "$target"
	elif [ "$(stat $format $links "$target")" -gt 1 ] || ! mv -f "$draft" "$target"; then
		cat "$draft" >"$target" # a rename would part hard links, and cannot replace a mount
	fi
}

# op_list PATH LIMIT FIND-EXPRESSION... and op_pack are cut off at LIMIT bytes.
op_list() {
	enter "$1"
	limit=$2
	shift 2
	find . -mindepth 1 -exec stat $format "$record" {} + "$@" | head -c "$limit"
}

op_pack() {
	enter "$1"
	limit=$2
	shift 2
	find . -mindepth 1 "$@" -exec tar -cf - {} + | head -c "$limit"
}

perform() {
	say begin
	exec 3>&1
	if problem=$("$@" 2>&1 >&3); then say ok; else say failed "$(printf %s "${problem##*: }" | tr '\n' ' ')"; fi
}
