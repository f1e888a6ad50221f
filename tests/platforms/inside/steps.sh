#!/bin/sh
# What a user does on each platform. It leaves files in /tmp/results for the tests to judge.
cd /tmp/results || exit
tar -C /tmp -xzf /inside/mssample.tar.gz
mkdir "/tmp/any where"
mv /tmp/mssample-* "/tmp/any where/mssample"
export PATH="/tmp/any where/mssample/bin:/inside:/python/bin:/bin"
export PHASE_S="${PHASE_S:-2}"

step() { # NAME COMMAND...
    name=$1
    shift
    timeout -s KILL 120 "$@" >"$name.out" 2>"$name.err"
    echo $? >"$name.status"
}
await() { # TEXT FILE
    for _ in $(seq 300); do
        grep -qs "$1" "$2" && return
        sleep 0.2
    done
}

step user id -u
step libc /lib64/libc.so.6
step machine uname -m
step job mssample -o job.mss --summary job.json -- job "$PHASE_S"
step report mssample report job.mss --json
step python mssample --summary python.json -- python3.12 -S /inside/job.py "$PHASE_S"
step programs mssample --programs --summary programs.json -- sh -c 'for _ in $(seq 20); do /bin/uname; done'
step own_environment env
step environment mssample -q -- env

job stuck >attached.ready &
stuck=$!
await stuck attached.ready
sleep 1
step attached mssample stacks --json --pid $stuck
step named env LD_DEBUG=libs mssample --name job -d 300ms --summary named.json
kill $stuck

mssample -q --stall 1s -- job stuck >/dev/null 2>stall.err &
await deadlock stall.err
kill $!

step top env TERM=xterm-256color terminal job mssample top job.mss
echo '[{"name": "load", "ph": "X", "ts": 0, "dur": 5000, "pid": 1, "tid": 1}]' >trace.json
step import mssample import trace.json -o trace.mss
step imported mssample report trace.mss --json
mkdir ranks
for rank in 0 1; do
    RANK=$rank mssample -q -o ranks/$rank.mss -- sleep 0.3
done
step cluster mssample cluster ranks --json
mssample view job.mss --listen 127.0.0.1:8123 >view.log 2>&1 &
await http view.log
step view wget -q -O - "$(grep -o 'http://[^ ]*' view.log | head -n 1)"
kill $!
wait
