# Every key.
interval: 250ms
duration: 1.5h
capacity: 72000        # samples that the rings hold
memory_limit: 128MiB
output: run/{host}-{rank}.mss
summary: run/summary.json
file_mode: 0640
sync: 30s
rotate:
  size: 1.5GiB
  keep: 4
pss: 5s
programs: true
per_cpu: false
operators:
  - name: decode
    id: 7
    match: {thread: 'decode-*', main_thread: false}
  - name: loader
    match:
      process: [pt_data_worker, 'python3*']
      parent: python3
      depth: [1, 2]
      forked: true
  - name: 'shard {env:SHARD}'
    match: {cmdline: '*serve.py*', env: 'SHARD=*'}
  - name: café
    match: {pid: 1234, tid: [1235, 1236]}
dumps:
  - {format: json, every: 2s, dir: dumps, keep: 100}
  - format: csv
