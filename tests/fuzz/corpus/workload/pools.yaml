pools:
  - {name: général, nodes: 3, size: Standard_D4s_v3, price: 0.2}
quotas:
  - {name: lab/alice, slots: 8}
jobs:
  - &first {name: prepare, duration: PT2M, memory: 2G}
  - <<: *first
    name: render
    copies: 2
    tasks: "20"
    duration: {mean: 1m30s, distribution: exponential}
    quota: lab/alice
    retries: 1
    after: prepare
faults:
  - {job: render, rate: 0.1}
