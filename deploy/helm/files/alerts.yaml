# Prometheus alert rules. deploy/prometheus/alerts.test.yaml tests them.
# A description's first sentence says when the alert fires, and the rest what to do. docs/reference/metrics.md has both.
groups:
  - name: repasse
    rules:
      - alert: RepasseReplicaDown
        expr: up{job=~".*repasse.*"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer scrapes."
          description: >-
            A target whose job has `repasse` in its name misses scrapes. Check the pod, and that the NetworkPolicy
            admits Prometheus.

      - alert: RepasseNoRouter
        expr: absent(repasse_turns_in_flight)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No router is running, so no message is accepted or answered.
          description: >-
            No router is being scraped. Read the router's log: a service that cannot start says why in its last line.

      - alert: RepasseRpcsFailing
        expr: |
          sum by (namespace, service) (rate(repasse_rpcs_total{code=~"INTERNAL|UNAVAILABLE"}[5m]))
            / sum by (namespace, service) (rate(repasse_rpcs_total[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.service }} fails {{ $value | humanizePercentage }} of its calls."
          description: >-
            Over 5% of a service's calls end `INTERNAL` or `UNAVAILABLE`. `UNAVAILABLE` points to the database or
            another service. `INTERNAL` has a traceback in the log.

      - alert: RepasseRefusingMessages
        expr: sum by (namespace) (rate(repasse_rpcs_total{service="RouterService", code="RESOURCE_EXHAUSTED"}[5m])) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: The router refuses messages because a workspace's backlog is full.
          description: >-
            The router refuses calls with `RESOURCE_EXHAUSTED`, as it does for `BACKLOG_FULL`. Look for a slow provider
            or a flood from one backend. Otherwise add routers and executors.

      - alert: RepasseTurnsFailing
        expr: |
          sum by (namespace) (rate(repasse_turns_total{status="failed"}[10m]))
            / sum by (namespace) (rate(repasse_turns_total[10m])) > 0.05
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of turns fail."
          description: >-
            Over 5% of turns fail. Take a `turn_id` from the router's log, and read that turn's `error` with `GetTurn`.

      - alert: RepasseTurnsSlow
        expr: histogram_quantile(0.95, sum by (namespace, le) (rate(repasse_turn_seconds_bucket[10m]))) > 30
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: One turn in twenty takes more than 30 seconds.
          description: >-
            The 95th percentile of turns is over 30 seconds. Compare with `repasse_model_seconds`. A slow turn's trail
            times each call.

      - alert: RepasseTurnsRestarting
        expr: sum by (namespace) (rate(repasse_turn_restarts_total[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Turns keep starting over, so routers are crashing or stalling.
          description: >-
            Turns keep being taken over. Routers are being killed or are stalling: check their memory and CPU.

      - alert: RepasseModelFailing
        expr: |
          sum by (namespace, provider) (rate(repasse_model_calls_total{outcome!~"ok|cancelled"}[10m]))
            / sum by (namespace, provider) (rate(repasse_model_calls_total[10m])) > 0.2
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of calls to {{ $labels.provider }} fail."
          description: >-
            Over 20% of a provider's calls fail. Check its key, credit and rate limits. A turn's trail has its answer.

      - alert: RepasseModelDown
        expr: max by (namespace, model) (repasse_model_down) == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.model }} is down."
          description: >-
            An executor finds a model down. Check the provider's status. Agents with `fallback_models` go on answering.

      - alert: RepasseTurnsWaiting
        expr: max by (namespace) (repasse_turns_waiting) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} turns wait for a provider."
          description: >-
            Turns are waiting for a provider. Their contacts get an apology once `answer_within` passes. Publish
            `fallback_models` for new turns, and see `RepasseModelDown`.

      - alert: RepasseFallingBack
        expr: |
          sum by (namespace) (rate(repasse_transfers_total{reason="fallback"}[30m]))
            / sum by (namespace) (rate(repasse_transfers_total[30m])) > 0.2
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of transfers go to a fallback."
          description: >-
            Over 20% of transfers go to a fallback. An orchestrator's model is failing or cannot choose. `repasse eval`
            measures it.

      # Every router reports the whole database's figure for these two, hence `max`.
      - alert: RepasseBacklog
        expr: max by (namespace) (repasse_unanswered_messages) > 1000
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} messages wait for an answer."
          description: >-
            Over 1,000 messages wait. Look for a slow provider or a flood from one backend. Otherwise add routers and
            executors, before messages are refused.

      - alert: RepasseOutboxStuck
        expr: max by (namespace) (repasse_outbox_age_seconds) > 300
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "A delivery has waited {{ $value | humanizeDuration }} for a backend or a connection."
          description: >-
            A delivery is over 5 minutes old. Check that a backend reads and acknowledges the outbox. For a connection,
            check that the channels service runs.

      - alert: RepasseWebhookDown
        expr: sum by (namespace) (max by (namespace, state) (repasse_troubled_webhooks)) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Webhooks that take no events: {{ $value }}."
          description: >-
            A workspace's webhook is failing or switched off. The router's log names it, and
            `repasse webhooks list WORKSPACE` says why. Mend or remove it.

      - alert: RepasseInboxStuck
        expr: max by (namespace) (repasse_inbox_age_seconds) > 300
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "A webhook has waited {{ $value | humanizeDuration }} for the router."
          description: >-
            A stored webhook is over 5 minutes old. The channels service cannot hand it on. Check the router, then
            `repasse connections WORKSPACE`.

      - alert: RepasseArrivalsDropped
        expr: sum by (namespace, service) (increase(repasse_arrivals_total{outcome="dropped"}[15m])) > 0
        labels: {severity: critical}
        annotations:
          summary: "A message that came through {{ $labels.service }} was dropped."
          description: >-
            A message that came in was given up in the last 15 minutes. The channels service's log names the connection,
            and `repasse connections WORKSPACE` says why.

      - alert: RepasseWebhooksRefused
        expr: |
          sum by (namespace, service) (rate(repasse_webhooks_total{outcome!="stored"}[10m]))
            / sum by (namespace, service) (rate(repasse_webhooks_total[10m])) > 0.2
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of {{ $labels.service }} webhooks are refused."
          description: >-
            Over 20% of a service's webhooks are refused. See the `outcome` of `repasse_webhooks_total`. `forged` means
            a wrong secret, or a stranger.

      - alert: RepasseSendsFailing
        expr: |
          sum by (namespace, service) (rate(repasse_sends_total{outcome!="sent"}[10m]))
            / sum by (namespace, service) (rate(repasse_sends_total[10m])) > 0.2
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of sends to {{ $labels.service }} fail."
          description: >-
            Over 20% of tries to send through a service fail. `repasse connections WORKSPACE` has the service's words.
            Replace an expired token within half an hour, or the waiting messages fail.

      - alert: RepasseFilesLost
        expr: |
          sum by (namespace, service) (rate(repasse_fetched_files_total{outcome="lost"}[30m]))
            / sum by (namespace, service) (rate(repasse_fetched_files_total[30m])) > 0.2
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of files from {{ $labels.service }} are lost."
          description: >-
            Over 20% of contacts' files are lost. If the files are on a private host, check that it is in
            `REPASSE_ALLOWED_TOOL_HOSTS`.

      - alert: RepasseDatabaseCannotWrite
        expr: sum by (namespace) (rate(repasse_database_write_faults_total[5m])) > 0
        labels: {severity: critical}
        annotations:
          summary: The database takes no writes, and its disk may be full.
          description: >-
            A write failed for the disk in the last 5 minutes. Free some space. Meanwhile health says `NOT_SERVING`, and
            webhooks get 500.

      - alert: RepasseMediaStoreFailing
        expr: sum by (namespace) (rate(repasse_media_store_faults_total[5m])) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: The router cannot read or write the media store.
          description: >-
            The media store keeps failing. The router's log has the store's words. Check the bucket and its keys, or the
            disk.

      - alert: RepasseCapNear
        expr: max by (namespace, workspace) (repasse_cap_used) >= 0.8 < 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.workspace }} has spent {{ $value | humanizePercentage }} of its monthly cap."
          description: >-
            A workspace in use has spent 80% of its monthly cap. `repasse usage WORKSPACE` shows where it went.

      - alert: RepasseCapReached
        expr: max by (namespace, workspace) (repasse_cap_used) >= 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.workspace }} has reached its monthly cap, and its contacts get no answer."
          description: >-
            A workspace in use has spent its monthly cap. Its contacts wait in its queue. `repasse workspaces limit`
            raises the cap.

      - alert: RepasseLedgerBehind
        expr: max by (namespace) (repasse_ledger_behind_seconds) > 300
        labels: {severity: warning}
        annotations:
          summary: An executor cannot report what it spends.
          description: >-
            An executor has been unable to report its counts for 5 minutes. Check its `REPASSE_ROUTER_ADDRESS`, and that
            the router and its database are up. Do not restart the executor: it holds the counts.
