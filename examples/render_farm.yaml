# A night on a render farm whose pool follows its tasks, and whose lighting quota is too small.
# Try: drover simulate examples/render_farm.yaml --report farm.html
pools:
  - {name: farm, nodes: 0, cores: 8, price: 0.40, boot: 4m, autoscale: {min: 0, max: 40}}

quotas:
  - {name: lighting, slots: 64}

jobs:
  - {name: cache, tasks: 800, duration: {mean: 3m, stddev: 40s}}
  - {name: render, copies: 8, tasks: 500, after: [cache], duration: {mean: 3m, stddev: 1m}}
  - {name: lighting, tasks: 1600, after: [cache], quota: lighting, duration: {mean: 4m, stddev: 1m}}
  - {name: encode, tasks: 600, slots: 2, after: [lighting], duration: {mean: 4m, stddev: 1m}}

faults:
  - {at: 40m, pool: farm, nodes: 10, kind: preempted}
