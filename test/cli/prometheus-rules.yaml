# For "promtool test rules". Each alert is tried on its fault and on its healthy twin.
rule_files: [../../examples/prometheus-rules.yaml]
tests:
  - name: a healthy service raises nothing, nor does a pending or silenced finding
    interval: 1m
    input_series:
      - { series: 'up{job="rotawatch"}', values: 1x10 0 0 1x50 }
      - { series: rotawatch_healthy, values: 1x10 0x4 1x50 }
      - { series: rotawatch_delivery_failing, values: 0x10 1x4 0x50 }
      - { series: rotawatch_notices_oldest_age_seconds, values: 0x10 0+60x4 0x50 }
      - { series: rotawatch_notices_parked, values: 0x60 }
      - { series: rotawatch_config_last_reload_successful, values: 1x10 0x4 1x50 }
      - { series: 'rotawatch_cluster_status{cluster="prod",status="unknown"}', values: 0x60 }
      - { series: 'rotawatch_cluster_status{cluster="edge",status="unknown"}', values: 1x60 }
      - { series: 'rotawatch_finding{cluster="prod",state="pending",silenced="false"}', values: 1x60 }
      - {
          series: 'rotawatch_finding{cluster="edge",rule="not-observable",state="firing",silenced="true"}',
          values: 1x60,
        }
    promql_expr_test:
      - { expr: 'count_over_time(ALERTS{alertstate="firing"}[1h])', eval_time: 1h, exp_samples: [] }

  - name: a finding fires at once with its cluster's labels, outlasts a restart, and ends
    interval: 1m
    input_series:
      - series: 'rotawatch_finding{cluster="prod",label_team="a",rule="csr-pending",subject="CSRs",severity="warning",state="firing",silenced="false"}'
        values: 1 1 stale 1 stale
    alert_rule_test:
      - &finding
        alertname: RotawatchFinding
        eval_time: 0m
        exp_alerts:
          - exp_labels:
              {
                cluster: prod,
                label_team: a,
                rule: csr-pending,
                subject: CSRs,
                severity: warning,
                state: firing,
                silenced: "false",
              }
            exp_annotations:
              summary: "prod: csr-pending for CSRs"
              description: 'Run "rotawatch status --verbose" for the remedy, and "rotawatch explain csr-pending".'
      - { <<: *finding, eval_time: 2m }
      - { alertname: RotawatchFinding, eval_time: 6m, exp_alerts: [] }

  - name: each lasting fault of the service raises its alert
    interval: 1m
    input_series:
      - { series: 'up{job="rotawatch"}', values: 0x40 }
      - { series: rotawatch_healthy, values: 0x40 }
      - { series: 'rotawatch_delivery_failing{instance="failing"}', values: 1x40 }
      - { series: 'rotawatch_notices_oldest_age_seconds{instance="failing"}', values: 0+60x40 }
      - { series: 'rotawatch_notices_oldest_age_seconds{instance="slow"}', values: 0+60x40 }
      - { series: rotawatch_notices_parked, values: 1x40 }
      - { series: rotawatch_config_last_reload_successful, values: 0x40 }
      - { series: 'rotawatch_cluster_status{cluster="discovery",status="unknown"}', values: 1x40 }
    promql_expr_test:
      - expr: count by (alertname, severity) (ALERTS{alertstate="firing"})
        eval_time: 31m
        exp_samples:
          - { labels: '{alertname="RotawatchDown",severity="critical"}', value: 1 }
          - { labels: '{alertname="RotawatchRoundsStopped",severity="critical"}', value: 1 }
          - { labels: '{alertname="RotawatchDeliveryFailing",severity="critical"}', value: 2 }
          - { labels: '{alertname="RotawatchClusterUnknown",severity="warning"}', value: 1 }
          - { labels: '{alertname="RotawatchNoticesParked",severity="warning"}', value: 1 }
          - { labels: '{alertname="RotawatchReloadFailed",severity="warning"}', value: 1 }

  - name: a service that is not scraped at all is down
    interval: 1m
    input_series: []
    alert_rule_test:
      - alertname: RotawatchDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: { job: rotawatch, severity: critical }
            exp_annotations: { summary: "rotawatch does not answer, so no cluster is checked." }
