# Alerting rules for Prometheus. They need only that it scrapes each sensor's `metrics` address.
groups:
  - name: edge-ids
    rules:
      - alert: EdgeIdsSevereAlert
        expr: increase(edge_ids_alerts_by_class_total{severity="1"}[10m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} raised an alert of class {{ $labels.class }}; see edge-ids incidents."
      - alert: EdgeIdsAlert
        expr: increase(edge_ids_alerts_by_class_total{severity="2"}[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} raised an alert of class {{ $labels.class }}; see edge-ids incidents."
      - alert: EdgeIdsDown
        expr: up == 0 and on (job, instance) last_over_time(edge_ids_healthy[7d])
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer, so its network may be unwatched."
      - alert: EdgeIdsDegraded
        expr: edge_ids_healthy == 0
        for: 10m  # longer than the 5 minutes for which one burst of drops counts
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has a problem; edge-ids status names it."
      - alert: EdgeIdsRestarting
        expr: resets(edge_ids_uptime_seconds[30m]) >= 3
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps restarting; see its journal."
      - alert: EdgeIdsLostAlerts
        expr: increase(edge_ids_spool_dropped_total[10m]) + increase(edge_ids_unwritten_alerts_total[10m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} could not deliver some alerts; edge-ids incidents still has them."
