rule_files: [../../deploy/monitoring/alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'spillway_config_valid{instance="bad"}', values: 1 0x10}
      - {series: 'spillway_config_valid{instance="good"}', values: 1x11}
      - {series: 'spillway_memory_level{instance="brief",scope="node"}', values: 0 3 3 0x10}
      - {series: 'spillway_pressure_spells_total{instance="missed",outcome="oom-killed"}', values: 0 0 1x10}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 11m
        exp_samples:
          - {labels: '{alertname="SpillwayConfigRefused",instance="bad"}', value: 1}
          - {labels: '{alertname="SpillwayMissedOomKill",instance="missed"}', value: 1}
