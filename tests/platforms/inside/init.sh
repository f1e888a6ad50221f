#!/bin/sh
# A virtual machine's first process. The kernel's command line sets `paranoid`.
export PATH=/bin
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mount -t devtmpfs devtmpfs /dev
mkdir /dev/pts /dev/shm
mount -t devpts devpts /dev/pts
mount -t tmpfs tmpfs /dev/shm
ip link set lo up
echo 1 >/proc/sys/kernel/yama/ptrace_scope
echo "${paranoid:?}" >/proc/sys/kernel/perf_event_paranoid

cd /sys/fs/cgroup || exit
echo "+cpu +memory" >cgroup.subtree_control
mkdir job
echo "180000 100000" >job/cpu.max
echo 700M >job/memory.max
echo $$ >job/cgroup.procs
su user -c "PHASE_S=10 /inside/steps.sh" # emulation makes each look slow

echo "== results"
tar -C /tmp/results -cz . | base64
echo "== end"
poweroff -f
