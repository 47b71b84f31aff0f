# Prometheus rules. Scrape the port named "metrics" of every pod in spillway-system.
groups:
  - name: spillway
    rules:
      - alert: SpillwayMissedOomKill
        expr: increase(spillway_pressure_spells_total{outcome="oom-killed"}[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: The kernel's OOM killer acted on {{ $labels.instance }}.
          description: "`spillway history` shows the spell. Outside a dry run, raise eviction.memory.hard."
      - alert: SpillwayMemoryPressureLasts
        expr: max by (instance) (spillway_memory_level) >= 2
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has been under its hard mark for ten minutes."
          description: "`spillway status` says why no pod can be evicted to end it."
      - alert: SpillwayEvictionsFail
        expr: increase(spillway_eviction_failures_total{cause=~"forbidden|error|kill"}[10m]) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Evictions fail on {{ $labels.instance }} ({{ $labels.cause }}).
          description: The pods' EvictFailed Events give the cause.
      - alert: SpillwayConfigRefused
        expr: spillway_config_valid == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refuses its config."
          description: It runs on the last good one, or in dry run. `spillway status` names the line.
      - alert: SpillwayPluginUnhealthy
        expr: spillway_plugin_healthy == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Plugin {{ $labels.plugin }} is failing on {{ $labels.instance }}.
          description: "`spillway plugins` gives the cause."
      - alert: SpillwayReconcileFails
        expr: spillway_reconcile_failing{controller!="webhook-check"} > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.controller }} keeps failing on {{ $labels.instance }} ({{ $labels.code }})."
          description: "`spillway status` there names the object and gives the error."
      - alert: SpillwayWebhooksUnreachable
        expr: max(spillway_reconcile_failing{controller="webhook-check"}) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Spillway cannot prove that the API server reaches its webhooks.
          description: Pods may get no gate and no drain. `spillway status` on a replica names the Service.
      - alert: SpillwayNoAgent
        expr: absent(spillway_build_info{process="agent"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No Spillway agent is reporting.
          description: No node is guarded, or Prometheus does not scrape the agents.
      - alert: SpillwayAgentDown
        expr: max_over_time(spillway_build_info{process="agent"}[1h]) and on (job, instance) up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The agent at {{ $labels.instance }} has stopped answering.
          description: Its node may be unguarded. See its pod's Events and log.
      - alert: SpillwayNeedsAttention
        expr: spillway_problems > 0
        for: 30m
        labels: {severity: info}
        annotations:
          summary: Spillway's {{ $labels.module }} reports a problem on {{ $labels.instance }}.
          description: "`spillway status` names it."
      - alert: SpillwayBreakerOpen
        expr: max(spillway_breaker_open) == 1
        labels: {severity: critical}
        annotations:
          summary: Many nodes are under memory pressure at once.
          description: Taints are lifted and only leakers are evicted. Suspect the config, or a full cluster.
      # With deploy/eviction-only there is no cluster component: leave this one out.
      - alert: SpillwayNoLeader
        expr: absent(spillway_leader == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica of Spillway's cluster component holds the Lease.
          description: Balancers are not programmed, and drains run to their deadlines.
      - alert: SpillwayCertificateExpires
        expr: min(spillway_webhook_certificate_expiry_timestamp_seconds) - time() < 14 * 86400
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The webhooks' certificate has not been renewed.
          description: "`spillway status` on the leader says why."
      - alert: SpillwayAddressReleaseBraked
        expr: spillway_ipgc_braked == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: So many addresses of {{ $labels.pool }} look leaked that none is being freed.
          description: Check them with `spillway gc`, then lift the brake.
