"""Slow jobs of building software."""

from diagnosis_parts import cgroups, inputs, outside
from diagnosis_parts.records import Slow

MAKE = "make --silent --always-make -C"
MAKE_NEEDS = ("make", "gcc")
COMPILERS = ("make", "cc", "gcc", "cc1")
STAGES = "sh -c 'for stage in 0 1 2 3; do make -sB -j2 -C stage; sleep $0; done'"
GIT_ADD = "sh -c 'rm -rf history; git init -q --bare history; ls sources/* | xargs $0 $1'"
GIT_STORE = "'git --git-dir=history hash-object -w'"

PROJECT = inputs.c_project("project", [25] * 24)

JOBS = [
    Slow(
        name="make_one_large_unit",
        cause="one source file has most of the code",
        third_party=True,
        needs=MAKE_NEEDS,
        set_up=(PROJECT, inputs.c_project("lopsided", [25] * 4 + [500])),
        slow=f"{MAKE} lopsided -j2",
        fixed=f"{MAKE} project -j2",
        kind="straggler",
        names=("cc1", "cc", "gcc", "unit_04.c"),
        also_helps={"serial": "splitting the large file uses the idle core"},
    ),
    Slow(
        name="make_in_quota",
        cause="make -j2 runs under a quota of 0.8 cores",
        third_party=True,
        needs=MAKE_NEEDS,
        set_up=(PROJECT, cgroups.cpu_quota(0.8, 4)),
        slow=f"{MAKE} project -j2",
        fixed=f"{MAKE} project -j2",
        kind="cpu_throttled",
        names=(*COMPILERS, "{cgroup}", "quota", "CPU limit"),
    ),
    Slow(
        name="make_beside_neighbours",
        cause="three other jobs take the CPU",
        third_party=True,
        needs=MAKE_NEEDS,
        set_up=(PROJECT, outside.busy_neighbours),
        slow=f"{MAKE} project -j2",
        fixed=f"{MAKE} project -j2",
        kind="cpu_starved",
        names=(*COMPILERS, "md5sum"),
    ),
    Slow(
        name="make_behind_file_lock",
        cause="a wrapper holds one file lock around each compiler",
        third_party=True,
        needs=MAKE_NEEDS,
        set_up=(PROJECT,),
        slow=f"{MAKE} project -j2 'CC=flock cache.lock gcc'",
        fixed=f"{MAKE} project -j2 'CC=flock $@.lock gcc'",
        kind="lock_contention",
        names=("flock", "cache.lock"),
    ),
    Slow(
        name="script_sleeps_between_stages",
        cause="a build script sleeps after each stage",
        third_party=True,
        needs=MAKE_NEEDS,
        set_up=(inputs.c_project("stage", [25] * 6),),
        slow=f"{STAGES} 0.8",
        fixed=f"{STAGES} 0",
        kind="sleeping",
        names=("sleep", "sh"),
    ),
    Slow(
        name="git_for_each_file",
        cause="a script starts git for each file that it stores",
        third_party=True,
        needs=("git",),
        set_up=(inputs.texts("sources", [0.016] * 2500),),
        slow=f"{GIT_ADD} -n1 {GIT_STORE}",
        fixed=f"{GIT_ADD} -n5000 {GIT_STORE}",
        fixed_cores=1,
        kind="process_churn",
        names=("git", "xargs"),
    ),
    Slow(
        name="javac_for_each_file",
        cause="a JVM starts and warms up for each small source file",
        third_party=True,
        needs=("javac",),
        set_up=(inputs.java_project("classes", 6, 30),),
        slow="find classes -name *.java -exec javac {{}} ;",
        fixed="find classes -name *.java -exec javac {{}} +",
        kind="startup_bound",
        names=("javac",),
        also_helps={"process_churn": "one javac for all files starts once"},
    ),
    Slow(
        name="make_one_job",
        cause="make runs one compiler at a time",
        third_party=True,
        needs=MAKE_NEEDS,
        set_up=(PROJECT,),
        slow=f"{MAKE} project",
        fixed=f"{MAKE} project -j2",
        kind="serial",
        names=COMPILERS,
    ),
]
