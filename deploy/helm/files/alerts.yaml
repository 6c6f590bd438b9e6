# Prometheus alert rules. deploy/prometheus/alerts.test.yaml tests them, and docs/guides/observability.md says what to do.
groups:
  - name: repasse
    rules:
      - alert: RepasseReplicaDown
        expr: up{job=~".*repasse.*"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer scrapes."

      - alert: RepasseNoRouter
        expr: absent(repasse_turns_in_flight)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No router is running, so no message is accepted or answered.

      - alert: RepasseRpcsFailing
        expr: |
          sum by (namespace, service) (rate(repasse_rpcs_total{code=~"INTERNAL|UNAVAILABLE"}[5m]))
            / sum by (namespace, service) (rate(repasse_rpcs_total[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.service }} fails {{ $value | humanizePercentage }} of its calls."

      - alert: RepasseRefusingMessages
        expr: sum by (namespace) (rate(repasse_rpcs_total{service="RouterService", code="RESOURCE_EXHAUSTED"}[5m])) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: The router refuses messages because a workspace's backlog is full.

      - alert: RepasseTurnsFailing
        expr: |
          sum by (namespace) (rate(repasse_turns_total{status="failed"}[10m]))
            / sum by (namespace) (rate(repasse_turns_total[10m])) > 0.05
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of turns fail."

      - alert: RepasseTurnsSlow
        expr: histogram_quantile(0.95, sum by (namespace, le) (rate(repasse_turn_seconds_bucket[10m]))) > 30
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: One turn in twenty takes more than 30 seconds.

      - alert: RepasseTurnsRestarting
        expr: sum by (namespace) (rate(repasse_turn_restarts_total[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Turns keep starting over, so routers are crashing or stalling.

      - alert: RepasseModelFailing
        expr: |
          sum by (namespace, provider) (rate(repasse_model_calls_total{outcome!~"ok|cancelled"}[10m]))
            / sum by (namespace, provider) (rate(repasse_model_calls_total[10m])) > 0.2
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of calls to {{ $labels.provider }} fail."

      - alert: RepasseModelDown
        expr: max by (namespace, model) (repasse_model_down) == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.model }} is down."

      - alert: RepasseTurnsWaiting
        expr: max by (namespace) (repasse_turns_waiting) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} turns wait for a provider."

      - alert: RepasseFallingBack
        expr: |
          sum by (namespace) (rate(repasse_transfers_total{reason="fallback"}[30m]))
            / sum by (namespace) (rate(repasse_transfers_total[30m])) > 0.2
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of transfers go to a fallback."

      # Every router reports the whole database's figure for these two, hence `max`.
      - alert: RepasseBacklog
        expr: max by (namespace) (repasse_unanswered_messages) > 1000
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} messages wait for an answer."

      - alert: RepasseOutboxStuck
        expr: max by (namespace) (repasse_outbox_age_seconds) > 300
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "A delivery has waited {{ $value | humanizeDuration }} for a backend or a connection."

      - alert: RepasseWebhookDown
        expr: sum by (namespace) (max by (namespace, state) (repasse_troubled_webhooks)) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Webhooks that take no events: {{ $value }}."

      - alert: RepasseInboxStuck
        expr: max by (namespace) (repasse_inbox_age_seconds) > 300
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "A webhook has waited {{ $value | humanizeDuration }} for the router."

      - alert: RepasseArrivalsDropped
        expr: sum by (namespace, service) (increase(repasse_arrivals_total{outcome="dropped"}[15m])) > 0
        labels: {severity: critical}
        annotations:
          summary: "A message that came through {{ $labels.service }} was dropped."

      - alert: RepasseWebhooksRefused
        expr: |
          sum by (namespace, service) (rate(repasse_webhooks_total{outcome!="stored"}[10m]))
            / sum by (namespace, service) (rate(repasse_webhooks_total[10m])) > 0.2
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of {{ $labels.service }} webhooks are refused."

      - alert: RepasseSendsFailing
        expr: |
          sum by (namespace, service) (rate(repasse_sends_total{outcome!="sent"}[10m]))
            / sum by (namespace, service) (rate(repasse_sends_total[10m])) > 0.2
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of sends to {{ $labels.service }} fail."

      - alert: RepasseFilesLost
        expr: |
          sum by (namespace, service) (rate(repasse_fetched_files_total{outcome="lost"}[30m]))
            / sum by (namespace, service) (rate(repasse_fetched_files_total[30m])) > 0.2
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of files from {{ $labels.service }} are lost."

      - alert: RepasseDatabaseCannotWrite
        expr: sum by (namespace) (rate(repasse_database_write_faults_total[5m])) > 0
        labels: {severity: critical}
        annotations:
          summary: The database takes no writes, and its disk may be full.

      - alert: RepasseMediaStoreFailing
        expr: sum by (namespace) (rate(repasse_media_store_faults_total[5m])) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: The router cannot read or write the media store.

      - alert: RepasseCapNear
        expr: max by (namespace, workspace) (repasse_cap_used) >= 0.8 < 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.workspace }} has spent {{ $value | humanizePercentage }} of its monthly cap."

      - alert: RepasseCapReached
        expr: max by (namespace, workspace) (repasse_cap_used) >= 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.workspace }} has reached its monthly cap, and its contacts get no answer."

      - alert: RepasseLedgerBehind
        expr: max by (namespace) (repasse_ledger_behind_seconds) > 300
        labels: {severity: warning}
        annotations:
          summary: An executor cannot report what it spends.
