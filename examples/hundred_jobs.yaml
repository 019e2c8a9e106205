# 100 jobs of 1,000 tasks each, on 1,000 nodes of 100 cores. Try: drover simulate examples/hundred_jobs.yaml
pools:
  - {name: general, nodes: 1000, cores: 100}

jobs:
  - name: render
    copies: 100
    tasks: 1000
    duration: 30s
