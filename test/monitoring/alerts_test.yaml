rule_files: [../../deploy/monitoring/alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'spillway_config_valid{instance="bad"}', values: 1 0x10}
      - {series: 'spillway_config_valid{instance="good"}', values: 1x11}
      - {series: 'spillway_memory_level{instance="brief",scope="node"}', values: 0 3 3 0x10}
      - {series: 'spillway_pressure_spells_total{instance="missed",outcome="oom-killed"}', values: 0 0 1x10}
      - {series: 'spillway_build_info{process="agent",job="j",instance="good"}', values: 1x11}
      - {series: 'spillway_leader{instance="leader"}', values: 1x11}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 11m
        exp_samples:
          - {labels: '{alertname="SpillwayConfigRefused",instance="bad"}', value: 1}
          - {labels: '{alertname="SpillwayMissedOomKill",instance="missed"}', value: 1}
  - name: every pod has gone
    interval: 1m
    input_series:
      - {series: 'spillway_build_info{process="agent",instance="a"}', values: 1 1 stale}
      - {series: 'spillway_leader{instance="leader"}', values: 1 1 stale}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 11m
        exp_samples:
          - {labels: '{alertname="SpillwayNoAgent"}', value: 1}
          - {labels: '{alertname="SpillwayNoLeader"}', value: 1}
  - name: one agent is down, and the replicas are up but neither leads
    interval: 1m
    input_series:
      - {series: 'spillway_build_info{process="agent",job="j",instance="good"}', values: 1x11}
      - {series: 'up{job="j",instance="good"}', values: 1x11}
      - {series: 'spillway_build_info{process="agent",job="j",instance="down"}', values: 1 1 stale}
      - {series: 'up{job="j",instance="down"}', values: 1 1 0x10}
      - {series: 'up{job="other",instance="other"}', values: 0x11}
      - {series: 'spillway_leader{instance="standby"}', values: 0x11}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 11m
        exp_samples:
          - {labels: '{alertname="SpillwayAgentDown",instance="down"}', value: 1}
          - {labels: '{alertname="SpillwayNoLeader"}', value: 1}
  - name: writes are refused, and the webhooks are not reached
    interval: 1m
    input_series:
      - {series: 'spillway_build_info{process="agent",job="j",instance="good"}', values: 1x11}
      - {series: 'spillway_leader{instance="leader"}', values: 1x11}
      - {series: 'spillway_reconcile_failing{instance="leader",controller="slot-labels",code="permission_denied"}', values: 1x11}
      - {series: 'spillway_reconcile_failing{instance="leader",controller="webhook-check",code="unavailable"}', values: 2x11}
      - {series: 'spillway_reconcile_failing{instance="brief",controller="drain",code="unavailable"}', values: _x8 1x3}
    promql_expr_test:
      - expr: count by (alertname, instance, code) (ALERTS{alertstate="firing"})
        eval_time: 11m
        exp_samples:
          - {labels: '{alertname="SpillwayReconcileFails",instance="leader",code="permission_denied"}', value: 1}
          - {labels: '{alertname="SpillwayWebhooksUnreachable"}', value: 1}
