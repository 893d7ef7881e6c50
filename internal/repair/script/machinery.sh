# What follows is the same in every plan. The steps are gone through twice: first
# only to check, and then to act. Each goes by what it finds on the disk, so a run
# that was cut off can be run again, or be undone.

set -eu
LC_ALL=C
export LC_ALL

# A broker exits on a log directory with this folder in it.
unfinished=kseg.unfinished
# A file is copied under this name, which a broker ignores, and then renamed.
incoming=kseg.incoming
# shellcheck disable=SC2034
newline='
'
case $0 in /*) plan=$0 ;; *) plan=$PWD/$0 ;; esac
plan=${plan%/*}
plan=${plan%/.}

say() { printf '%s\n' "$*" | tr '\000-\011\013-\037\177' '?'; }

fail() {
	say "$direction.sh: $*" >&2
	exit 1
}

exists() { [ -e "$1" ] || [ -h "$1" ]; }

acting() { [ "$pass" = act ]; }

# Not every sync takes a path.
flush() { sync "$1" 2>/dev/null || sync; }

# look PATH: sets inode, mode, user, group and size.
look() {
	listed=$(ls -dilnL "$1") || fail "$1 cannot be looked at"
	set -f
	# shellcheck disable=SC2086
	set -- $listed
	set +f
	inode=$1 mode=$2 user=$4 group=$5 size=$6
}

# checksum PATH: the two numbers of cksum, however it spaces them.
checksum() {
	# shellcheck disable=SC2046
	set -- $(cksum <"$1")
	sum=$*
}

# holds PATH CONTENT, where CONTENT is one of: none; link; folder; folder BYTES;
# size BYTES; or what cksum prints.
holds() {
	case $2 in
	none) ! exists "$1" ;;
	link) [ -h "$1" ] ;;
	folder) [ -d "$1" ] ;;
	folder\ *)
		total=0
		for entry in "$1"/*; do
			if [ -f "$entry" ]; then look "$entry" && total=$((total + size)); fi
		done
		[ -d "$1" ] && [ "folder $total" = "$2" ]
		;;
	size\ *) [ -e "$1" ] && look "$1" && [ "size $size" = "$2" ] ;;
	*) [ -f "$1" ] && checksum "$1" && [ "$sum" = "$2" ] ;;
	esac
}

expect() {
	acting || holds "$1" "$2" ||
		fail "$1 is not what it was when the plan was made; check the path, or make a new plan"
}

# locked FILE: does a process hold the lock? The file alone says nothing, since
# a crash leaves it behind.
locked() {
	[ -f "$1" ] || return 1
	looked=
	if [ -r /proc/locks ]; then
		looked=yes
		look "$1"
		# shellcheck disable=SC2013
		for pid in $(awk -v i="$inode" '$6 ~ ":" i "$" { print $5 }' /proc/locks); do
			# The same number on another disk is another file, if we may look.
			[ -r "/proc/$pid/fd" ] || return 0
			for descriptor in "/proc/$pid/fd"/*; do
				# shellcheck disable=SC3013
				if [ "$descriptor" -ef "$1" ]; then return 0; fi
			done
		done
	fi
	# Only trying the lock finds a broker in another container, or on another host.
	if command -v python3 >/dev/null; then
		python3 -I -S -c 'import errno, fcntl, sys
with open(sys.argv[1]) as file:
    try: fcntl.lockf(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as e: sys.exit(3 if e.errno in (errno.EAGAIN, errno.EACCES) else 1)' "$1" 2>/dev/null &&
			return 1 || [ $? -ne 3 ] || return 0
	fi
	if [ -n "$looked" ]; then
		return 1
	elif command -v lsof >/dev/null; then
		[ -n "$(lsof -t "$1" 2>/dev/null)" ]
	elif command -v fuser >/dev/null; then
		[ -n "$(fuser "$1" 2>/dev/null)" ]
	else
		fail "cannot tell whether a broker holds $1; if none runs, move that file away"
	fi
}

# log_directory NUMBER PATH: the steps that follow are in it.
log_directory() {
	number=$1
	case $2 in /*) log=$2 ;; *) log=$PWD/$2 ;; esac
	[ -d "$log" ] || fail "$log is not a directory; usage: $usage"
	case $pass in
	check)
		if locked "$log/.lock"; then fail "a broker is running on $log; stop it first"; fi
		[ -w "$log" ] || fail "$log cannot be written; run this as root, or as the broker's user"
		case $(cd -P "$plan" && pwd)/ in
		"$(cd -P "$log" && pwd)"/*) fail "the plan lies in $log, where it would stop the broker; move it out" ;;
		esac
		if [ -d "$log/$unfinished" ]; then resuming=yes; fi
		apart=$(df -Pk "$plan" "$log" | awk 'NR == 2 { disk = $1 $NF } NR == 3 && disk != $1 $NF { print "yes" }')
		;;
	begin) mkdir -p "$log/$unfinished" ;;
	finish) rmdir "$log/$unfinished" ;;
	esac
	[ "$pass" = check ] || flush "$log"
	folder .
}

# folder NAME [NEW NAME]: the steps that follow are in it, whichever it is called now.
folder() {
	dir=$log files=$plan/files/$number aside=$plan/aside/$number
	if [ "$1" != . ]; then
		dir=$dir/$1 files=$files/$1 aside=$aside/$1
		if [ $# -gt 1 ] && ! exists "$dir"; then dir=$log/$2; fi
	fi
	if acting && [ -h "$dir/$incoming" ]; then scrap "$dir/$incoming"; fi
	if acting && exists "$dir/$incoming"; then mv -f "$dir/$incoming" "$plan/$incoming"; fi
}

# unchanged NAME CONTENT: the plan rests on this file.
unchanged() { expect "$dir/$1" "$2"; }

# only NAME...: the folder has gained no file.
only() {
	names=/$incoming/
	for name; do names=$names$name/; done
	for entry in "$dir"/*; do
		case $names in
		*/"${entry##*/}"/*) ;;
		*) expect "$entry" none ;;
		esac
	done
}

# model NAME: sets like to the file whose owner and mode a new one of that name takes.
model() {
	for like in "$dir/$1" "$aside/$1" "$dir"/*.log "$aside"/*.log "$log"/*-checkpoint "$log"/*/*.log "$dir" "$log"; do
		if [ -f "$like" ]; then return; fi
	done
}

# imitate PATH MODEL: gives it the owner and mode of the other.
imitate() {
	look "$2"
	# Who is not root may not be in the group, and has been checked to be the owner.
	chown "$user:$group" "$1" 2>/dev/null || [ "$me" != 0 ] || fail "cannot set the owner of $1"
	mode=$(echo "$mode" | sed 's/^.\(...\)\(...\)\(...\).*/u=\1,g=\2,o=\3/; s/-//g; s/s/xs/g; s/S/s/g; s/t/x/; s/T//')
	if [ -d "$2" ] && [ -f "$1" ]; then mode=$(printf '%s' "$mode" | tr -d xs); fi
	chmod "$mode" "$1"
}

# count_aside CONTENT: it needs room on the plan's disk, unless it is there already.
count_aside() {
	case $direction:$apart:$1 in
	apply:yes:*\ *) needed=$((needed + ${1#* } / 1024 + 1)) ;;
	esac
}

# cramped FILE: is it large, and on this folder's disk, with little room for a copy?
cramped() {
	[ -f "$1" ] && look "$1" && [ "$size" -gt 65536 ] &&
		df -Pk "$1" "$dir" | awk -v size="$size" '
			NR == 2 { disk = $1 $NF }
			NR == 3 { tight = disk == $1 $NF && $4 * 1024 < size * 4 }
			END { exit !tight }'
}

# bring_in SOURCE NAME
bring_in() {
	model "$2"
	if cramped "$1"; then
		arriving=$1
	else
		arriving=$dir/$incoming
		cp -pPR "$1" "$arriving"
	fi
	settle "$arriving" "$2"
}

# settle FILE NAME: gives the file that name, once it is on the disk.
settle() {
	if [ "$direction" = apply ]; then imitate "$1" "$like"; fi
	if [ ! -h "$1" ]; then flush "$1"; fi
	mv "$1" "$dir/$2"
}

# put_out NAME FOLDER
put_out() {
	if exists "$dir/$1"; then
		[ -d "$2" ] || mkdir -p "$2"
		mv -f "$dir/$1" "$2/$1"
		if [ -f "$2/$1" ]; then flush "$2/$1"; fi
	fi
}

# own NAME: may this user make a file like it?
own() {
	model "$1"
	look "$like"
	[ "$me" = 0 ] || [ "$me" = "$user" ] || fail "$like is another user's; run this as that user, or as root"
}

# exchange NAME LEAVING ARRIVING OUT IN: moves a file to the folder OUT, and brings one from IN.
exchange() {
	if exists "$dir/$1" && holds "$dir/$1" "$3"; then return; fi
	if ! acting; then
		if exists "$dir/$1" || [ "$2" = none ] || ! holds "$4/$1" "$2"; then expect "$dir/$1" "$2"; fi
		if exists "$dir/$1"; then count_aside "$2"; fi
		if [ "$3" = none ]; then return; fi
		holds "$5/$1" "$3" || fail "$5/$1 is missing from the plan, or damaged; make a new plan"
		own "$1"
		return
	fi
	put_out "$1" "$4"
	if [ "$3" != none ]; then bring_in "$5/$1" "$1"; fi
	if exists "$dir"; then flush "$dir"; fi
}

# merge FROM TO: mv, which also finishes a move between disks that was cut off.
merge() {
	if [ -h "$1" ] || [ ! -d "$1" ] || [ ! -d "$2" ]; then
		mv -f "$1" "$2"
		return
	fi
	imitate "$2" "$1"
	for child in "$1"/* "$1"/.[!.]* "$1"/..?*; do
		if exists "$child"; then merge "$child" "$2/${child##*/}"; fi
	done
	rmdir "$1"
}

# scrap PATH: moves a copy that is not wanted into the plan, under a name that nothing has.
scrap() {
	[ -d "$plan/scrap" ] || mkdir "$plan/scrap"
	while exists "$plan/scrap/$scraps"; do scraps=$((scraps + 1)); done
	mv "$1" "$plan/scrap/$scraps"
}

# drop_copies COPY ORIGINAL: what a move between disks has left on both, it had not finished copying.
drop_copies() {
	exists "$2" || return 0
	if [ -h "$1" ] || [ ! -d "$1" ]; then
		scrap "$1"
		return
	fi
	imitate "$1" "$2"
	for child in "$1"/* "$1"/.[!.]* "$1"/..?*; do
		if exists "$child"; then drop_copies "$child" "$2/${child##*/}"; fi
	done
}

# move_folder FROM TO CONTENT NAME
move_folder() {
	# It is there if undo.sh was the last to move this folder.
	undoing=$plan/undoing/${aside#"$plan/aside/"}/$4
	if ! exists "$1"; then
		expect "$2" "$3"
	elif acting; then
		if [ -d "$undoing" ]; then last=undo; else last=apply; fi
		if [ "$last" != "$direction" ]; then
			drop_copies "$1" "$2"
			if [ "$direction" = undo ]; then mkdir -p "$undoing"; else rmdir "$undoing"; fi
			flush "${undoing%/*}"
		fi
		mkdir -p "${2%/*}"
		if exists "$1"; then merge "$1" "$2"; fi
		flush "${2%/*}"
	else
		[ -w "$1" ] || fail "$1 cannot be moved by this user; run this as root"
		if [ -z "$resuming" ] || ! exists "$2"; then
			expect "$1" "$3"
			[ "$direction" = apply ] || expect "$2" none
			count_aside "$3"
		fi
	fi
}

# replace NAME OLD NEW
replace() {
	case $direction:$2 in
	apply:folder*) move_folder "$dir/$1" "$aside/$1" "$2" "$1" ;;
	undo:folder*) move_folder "$aside/$1" "$dir/$1" "$2" "$1" ;;
	apply:*) exchange "$1" "$2" "$3" "$aside" "$files" ;;
	undo:*) exchange "$1" "$3" "$2" "$files" "$aside" ;;
	esac
}

# stretch FILE POSITION SIZE: prints those bytes. Each dd goes on where the last stopped.
stretch() {
	blocks=$((($3 - 1) / 1048576)) rest=$((($3 - 1) % 1048576))
	{
		dd bs=1 skip="$2" count=1 &&
			{ [ "$blocks" -eq 0 ] || dd bs=1048576 count="$blocks"; } &&
			{ [ "$rest" -eq 0 ] || dd bs="$rest" count=1; }
	} <"$1" 2>/dev/null
}

# spliced OLD_FILE NEW_PARTS PART...: prints the new file.
spliced() {
	old=$1 new=$2
	shift 2
	while [ $# -gt 0 ]; do
		if [ "$1" = old ]; then from=$old; else from=$new; fi
		stretch "$from" "$2" "$3" || return 1
		shift 3
	done
}

# splice NAME OLD NEW PART...: replace, where the new file is mostly the old. A part is
# "old" or "new", a position and a size: a stretch of the old file, or of NAME.parts in the plan.
splice() {
	name=$1 was=$2 becomes=$3
	shift 3
	if [ "$direction" = undo ]; then
		# The plan has no copy of the new file to show that it had gone.
		if exists "$dir/$name"; then replace "$name" "$was" "$becomes"; else replace "$name" "$was" none; fi
		return
	fi
	source=$aside/$name
	if exists "$dir/$name"; then
		source=$dir/$name
		if look "$source" && [ "$size" = "${becomes#* }" ] && holds "$source" "$becomes"; then return; fi
	fi
	if ! acting; then
		expect "$source" "$was"
		own "$name"
		# The plan's disk takes the old file, or if it is this folder's too, the new one.
		if exists "$dir/$name"; then needed=$((needed + ${was#* } / 1024 + 1)); fi
		# shellcheck disable=SC2046
		set -- $(spliced "$source" "$files/$name.parts" "$@" | cksum)
		[ "$*" = "$becomes" ] || fail "$dir/$name cannot be put together from the old file and the plan; make a new plan"
		return
	fi
	put_out "$name" "$aside"
	if ! (umask 077 && spliced "$aside/$name" "$files/$name.parts" "$@" >"$dir/$incoming") || ! holds "$dir/$incoming" "$becomes"; then
		true >"$dir/$incoming" || true
		fail "$dir/$name cannot be written; is the disk full, or failing?"
	fi
	touch -r "$aside/$name" "$dir/$incoming"
	model "$name"
	settle "$dir/$incoming" "$name"
	flush "$dir"
}

# add NAME NEW
add() { replace "$1" none "$2"; }

# set_aside NAME OLD
set_aside() { replace "$1" "$2" none; }

# rename NAME NEW_NAME CONTENT IN_THE_WAY: what has the new name now is set aside.
rename() {
	if exists "$dir/$1"; then
		expect "$dir/$1" "$3"
		set_aside "$2" "$4"
		if acting && [ "$direction" = apply ]; then mv "$dir/$1" "$dir/$2"; fi
	else
		expect "$dir/$2" "$3"
		if acting && [ "$direction" = undo ]; then
			mv "$dir/$2" "$dir/$1"
			set_aside "$2" "$4"
		fi
	fi
	if acting; then flush "$dir"; fi
}

make_folder() {
	if acting; then
		mkdir -p "$dir"
		imitate "$dir" "$log"
	fi
}

remove_folder() {
	if acting && exists "$dir"; then rmdir "$dir"; fi
}

report() {
	if [ "$pass" = check ]; then
		say "$direction.sh: nothing was changed" >&2
	else
		say "$direction.sh: not finished; do not start the broker. Put the cause right and run it again." >&2
	fi
}

main() {
	pass=check resuming='' needed=0 scraps=0 me=$(id -u)
	trap report EXIT
	[ $# -eq "$count" ] || fail "usage: $usage"
	[ -w "$plan" ] || fail "$plan cannot be written, and what is replaced goes there"
	command -v cksum >/dev/null || fail "cksum is not installed, and the files cannot be checked without it"
	conditions "$@"
	changes "$@"
	df -Pk "$plan" | awk -v needed="$needed" 'NR == 2 && $4 < needed { exit 1 }' ||
		fail "the disk of $plan needs $needed KiB free; make room, or move the plan to another disk"
	for pass in begin act finish; do
		if acting; then
			changes "$@"
		else
			for path; do log_directory 0 "$path"; done
		fi
	done
	trap - EXIT
	if [ "$direction" = apply ]; then
		say "Applied. Run kseg verify, then start the broker. What was replaced is in:"
		say "  $plan/aside"
	else
		say "Undone."
	fi
}
