groups:
  - name: hotlap
    rules:
      - alert: HotlapStalled
        expr: increase(hotlap_steps_total[3m]) + increase(hotlap_updates_total[3m]) == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No step has been played and no update made for five minutes.

      - alert: HotlapHeadDown
        expr: up{job="hotlap"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: The head does not answer. The run has ended, or has failed.

      - alert: HotlapCrashLoop
        # One fault of a machine restarts all its actors, so those are counted for each actor.
        expr: >-
          increase(hotlap_restarts_total{role=~"learner|replay"}[10m]) >= 3
          or increase(hotlap_restarts_total{role=~"actor|emulator"}[10m])
          >= on (machine) group_left () 3 * clamp_min(hotlap_wanted_actors, 1)
        labels: { severity: critical }
        annotations:
          summary: "The {{ $labels.role }} on {{ $labels.machine }} keeps restarting."

      - alert: HotlapMachineDown
        expr: hotlap_machine_up == 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.machine }} is lost or set aside. `hotlap cluster status` says why."
