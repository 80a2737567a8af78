# Alerts on the metrics of "rotawatch check --every --listen", scraped as the job "rotawatch".
groups:
  # Leave this group out if rotawatch's own "notify" reaches the same people, or they hear of each finding twice.
  - name: rotawatch-findings
    rules:
      # It has no "for", since rotawatch has waited out the grace window. The severity is the finding's.
      # Looking back two minutes keeps it firing through a restart of the service.
      - alert: RotawatchFinding
        expr: max_over_time(rotawatch_finding{state="firing", silenced="false"}[2m])
        annotations:
          summary: "{{ $labels.cluster }}: {{ $labels.rule }} for {{ $labels.subject }}"
          description: 'Run "rotawatch status --verbose" for the remedy, and "rotawatch explain {{ $labels.rule }}".'

  # While one of these fires, silence about the clusters means nothing.
  - name: rotawatch-itself
    rules:
      - alert: RotawatchDown
        expr: up{job="rotawatch"} == 0 or absent(up{job="rotawatch"})
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: rotawatch does not answer, so no cluster is checked.

      - alert: RotawatchRoundsStopped
        expr: rotawatch_healthy == 0
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: rotawatch runs, but its rounds fail or have stopped. /healthz says which.

      # A cluster that does not answer has a finding of its own. This is for the rest, such as a discovery that fails.
      - alert: RotawatchClusterUnknown
        expr: >-
          rotawatch_cluster_status{status="unknown"} == 1
          unless on (instance, cluster) rotawatch_finding{rule="not-observable"}
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.cluster }} could not be checked for 30 minutes."

      - alert: RotawatchDeliveryFailing
        expr: rotawatch_delivery_failing == 1 or rotawatch_notices_oldest_age_seconds > 300
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: rotawatch cannot deliver its notices. Its log has the cause.

      - alert: RotawatchNoticesParked
        expr: rotawatch_notices_parked > 0
        labels:
          severity: warning
        annotations:
          summary: 'A channel refused notices for good. "rotawatch outbox list" shows them.'

      - alert: RotawatchReloadFailed
        expr: rotawatch_config_last_reload_successful == 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: rotawatch refused its new configuration, and runs with the old one. A restart would fail.
