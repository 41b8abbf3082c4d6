groups:
  - name: hotlap
    rules:
      - alert: HotlapStalled
        expr: increase(hotlap_steps_total[3m]) + increase(hotlap_updates_total[3m]) == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No step has been played and no update made for five minutes.

      - alert: HotlapCrashLoop
        expr: increase(hotlap_restarts_total[10m]) >= 3
        labels: { severity: critical }
        annotations:
          summary: "The {{ $labels.role }} on {{ $labels.machine }} keeps restarting."

      - alert: HotlapMachineDown
        expr: hotlap_machine_up == 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.machine }} is lost or set aside. `hotlap cluster status` says why."
