jobs: [{duration: {mean: 30000d, distribution: uniform}}]
