# A config for mssample. Check it with `mssample check sampler.yaml`, and use it with
# `mssample --pid 1234 --config sampler.yaml`. Flags override it. Every key is optional, and those
# that are commented out show their default, or an example where there is none.

# Times carry a unit: 250ms, 1.5s, 2h. Sizes: K, M, G and KiB, MiB, GiB are binary.
interval: 100ms                   # from 1ms to 1h
#duration: 1h                     # stop sampling after this; by default, when the target ends

# The rings keep the newest samples, up to both of these. Totals cover the whole run regardless.
#capacity: 36000
#memory_limit: 64MiB

# No file is written unless asked for. {host}, {pid}, {rank}, {task} and {time} expand.
#output: run/{rank}.mss           # a recording, for report, view, top, export and cluster
#summary: run/{rank}.json
#file_mode: 0600
#sync: 10s                        # how often the recording goes to the disk, or off
#rotate: {size: 1GiB, keep: 4}    # start a new file at this size, and keep so many
#keep_runs: 10                    # remove the recordings and dumps of all older runs

#pss: auto                        # when to measure shared pages: auto, off or a period such as 5s
#inspect: all                     # waits and stacks; or waits alone, or off
#arguments: true                  # off keeps arguments, paths and peers out of every output
#programs: false                  # also name processes that are too brief to be sampled
#per_cpu: false                   # also sample each CPU
#gpus: true                       # sample NVIDIA GPUs, where there is a driver
#event_buffer: 1MiB               # each process's queue of regions and steps, or off

# The viewer and Prometheus's /metrics, while sampling. With no host, it is loopback.
#listen: 9400
#metrics_token: a-long-secret     # by default, /metrics needs none
#allowed_hosts: [node1.example]   # further names by which clients may call it

# An operator is a named group of threads or processes. A thread belongs to the first that matches
# it, then to a built-in one (see `mssample rules`), and otherwise to one named after it.
#
# All the keys of a match must hold: thread, process, parent, cmdline, env and library (globs, in
# single quotes; a list means any of them), depth (0 is the target), forked, main_thread, pid, tid.
#builtin_operators: true
operators:
  - name: decode
    id: 0                         # for the library's queries; by default, its place in the list
    match: {thread: 'decode-*'}
  - name: 'shard {env:SHARD}'     # one operator for each value
    match: {cmdline: '*serve.py*', env: 'SHARD=*'}

# A dump writes any of export's formats while sampling goes on.
#dumps: [{format: json, every: 10s, dir: dumps, keep: 100}]
