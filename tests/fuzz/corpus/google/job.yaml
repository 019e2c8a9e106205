task_groups:
  - task_environments:
      - variables: {PART: left}
      - variables: {PART: right}
    require_hosts_file: true
    task_spec:
      runnables:
        - script: {path: prepare.sh}
        - barrier: {name: ready}
        - script: {text: echo $PART}
allocation_policy:
  instances:
    - policy: {machine_type: n2-custom-4-8192}
