jobs: [{}]
faults: [{job: "", rate: 1}]
