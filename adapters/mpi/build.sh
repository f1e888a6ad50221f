#!/bin/sh
# build.sh MPICC LIBRARY FOLDER: `mssample mpi-adapter` runs this from the installed copy of the
# source. LIBRARY is libmssample, and FOLDER is the user's folder of adapters.
set -eu
mpicc=$1 library=$2 folder=$3
here=${0%/*}
top=$here/../..

fail() {
    printf 'mssample: %s\n' "$1" >&2
    exit 1
}

compile() {
    "$mpicc" -std=gnu11 -O2 -D_GNU_SOURCE -fPIC -I"$top" -I"$top/api" "$@" -ldl >&2 ||
        fail "$mpicc can't build the adapter; the cause is above"
}

command -v -- "$mpicc" >/dev/null ||
    fail "can't find $mpicc. Load your MPI's module, or give the path of its C compiler wrapper"
# Not in /tmp, where a cluster may let nothing run.
work=$(mktemp -d "$folder/build.XXXXXX" 2>&1) || fail "can't write in $folder: ${work##*: }"
trap 'rm -rf "$work"' EXIT
trap 'exit 1' HUP INT TERM

compile -o "$work/probe" "$here/probe.c" "$here/identity.c"
"$work/probe" >"$work/identity" || fail "a program that $mpicc built can't run here; the cause is above"
{ read -r adapter && read -r version; } <"$work/identity" ||
    fail "$mpicc links its MPI statically, and --mpi needs a shared one"
[ -n "$adapter" ] ||
    fail "no adapter can fit $version: it must be a shared MPICH or Open MPI, or be based on one"

if [ -e "$top/../$adapter" ]; then
    printf -- '--mpi already has an adapter for %s: %s/%s\n' "$version" "${here%/*/*/*}" "$adapter"
    exit 0
fi
# --as-needed drops the MPI library: the adapter must use the one that the program has loaded.
compile -shared -fvisibility=hidden -fexceptions -fno-plt -pthread -o "$work/$adapter" \
    "$here/groups.c" "$here/handles.c" "$here/host.c" "$here/notes.c" "$here/redirect.c" \
    "$here/requests.c" "$here/timing.c" "$here/wrappers.c" -Wl,--as-needed "$library"
mv -f "$work/$adapter" "$folder/"
printf -- '--mpi now has an adapter for %s: %s/%s\n' "$version" "$folder" "$adapter"
