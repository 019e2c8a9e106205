# Every key of the workload file, each away from its default. schema_test.py holds the reader, the writer and
# share/workload.schema.json to it, so a new key goes in all four. It is read, but never simulated.
$schema: ../../share/workload.schema.json
notes: [a note]
unsupported: [a container]
sizes:
  - {name: box, cores: 6, memory: 3GiB, family: B, gpus: 2}
start_time: "2024-03-01T09:00:00Z"
all_jobs: {duration: 7s, copies: 1}
pools:
  - name: fixed
    nodes: 2
    spot_nodes: 3
    family: F
    cores: 8
    sockets: 2
    slots: 4
    memory: 1GiB
    resources: {gpu: 2}
    labels: [rdma]
    fill: spread
    boot: 90s
    price: 0.4
    spot_price: 0.1
    unusable: keep
    start: {command: [mount, -a], env: {A: b}, convention: azure, timeout: 1m, retries: 2, wait: false}
  - {size: box, autoscale: {min: 1, max: 9, spot: true, idle: 1m, interval: 10s}}
  - autoscale: {formula: "$TargetDedicatedNodes = 1;", retention: 1h}
  - autoscale: {formula_file: every_key.formula}
limits: {cores: 100, spot_cores: 50, families: {F: 20}, active_jobs: 3}
quotas:
  - {name: lab/alice, slots: 3, tasks: 2, memory: 1MiB, resources: {gpu: 1}, weight: 0.3}
groups:
  - {name: all, timeout: 1d, preparation: ./prepare, release: ./release}
jobs:
  - name: plain
    copies: 2
    tasks: 5
    command: ./render {index}
    coordination: ./meet
    env: {EMPTY: "", NUMBER: 1}
    convention: google
    placeholders: false
    fit_machine: true
    persistent: true
    duration: {mean: 30s, stddev: 5s, distribution: lognormal}
    cpu: 0.5
    estimate: 1m
    submit: 2.5s
    slots: {min: 2, max: 3}
    span: true
    ranks: 2
    memory: 7
    resources: {gpu: 1}
    labels: [rdma]
    pool: fixed
    group: all
    quota: lab/alice
    priority: -2
    preemptible: true
    parallelism: 2
    retries: unlimited
    retry_on: [3, timeout]
    fail_on: [lost]
    free_reruns: false
    backoff: {initial: 1s, factor: 3, max: 1m}
    timeout: 1h30m
    after: [first]
    after_each: [second]
  - cores: 2
    duration: {min: 1s, max: 3s}
    task_env: [{A: b}]
    steps:
      - {name: serve, command: ./serve, background: true, env: {PORT: 80}}
      - {script: "#!/bin/bash\necho hi\n", timeout: 5s, ignore_exit_status: true}
      - {barrier: halfway}
      - {script_file: clean.sh, always_run: true}
  - sockets: 1
    on_exit:
      - {code: {min: 3, max: 5}, dependents: run}
      - {cancel_group: true}
  - nodes: 1
faults:
  - {at: 10m, pool: fixed, nodes: 2, for: 5m, kind: preempted}
  - {job: plain, rate: 0.02, kind: breaks_node}
  - {at: 1h, job: plain, kind: cancel}
