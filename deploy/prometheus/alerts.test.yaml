# promtool test rules deploy/prometheus/alerts.test.yaml
rule_files:
  - ../helm/files/alerts.yaml

tests:
  - name: a healthy deployment, with the odd failure and one crash, raises nothing
    interval: 1m
    input_series:
      - {series: 'up{job="repasse-router", instance="a"}', values: 1x40 0 0 1x20}
      - {series: 'up{job="something-else"}', values: 0x60}
      - {series: repasse_turns_in_flight, values: 3x60}
      - {series: 'repasse_rpcs_total{service="RouterService", code="OK"}', values: 0+100x60}
      - {series: 'repasse_rpcs_total{service="RouterService", code="INVALID_ARGUMENT"}', values: 0+50x60}
      - {series: 'repasse_rpcs_total{service="RouterService", code="UNAVAILABLE"}', values: 0+1x60}
      - {series: 'repasse_turns_total{status="completed"}', values: 0+100x60}
      - {series: 'repasse_turns_total{status="failed"}', values: 0+1x60}
      - {series: 'repasse_turn_seconds_bucket{le="30.0"}', values: 0+99x60}
      - {series: 'repasse_turn_seconds_bucket{le="60.0"}', values: 0+100x60}
      - {series: 'repasse_turn_seconds_bucket{le="+Inf"}', values: 0+100x60}
      - {series: repasse_turn_restarts_total, values: 0x40 30x20}
      - {series: 'repasse_model_calls_total{provider="openai", outcome="ok"}', values: 0+100x60}
      - {series: 'repasse_model_calls_total{provider="openai", outcome="cancelled"}', values: 0+50x60}
      - {series: 'repasse_transfers_total{reason="stage"}', values: 0+100x60}
      - {series: 'repasse_transfers_total{reason="fallback"}', values: 0+5x60}
      - {series: 'repasse_unanswered_messages{instance="a"}', values: 600x60}
      - {series: 'repasse_unanswered_messages{instance="b"}', values: 600x60}
      - {series: 'repasse_outbox_age_seconds{instance="a"}', values: 200x60}
      - {series: 'repasse_outbox_age_seconds{instance="b"}', values: 200x60}
      - {series: repasse_inbox_age_seconds, values: 20x60}
      - {series: 'repasse_webhooks_total{service="whatsapp", outcome="stored"}', values: 0+100x60}
      - {series: 'repasse_webhooks_total{service="whatsapp", outcome="forged"}', values: 0+5x60}
      - {series: 'repasse_arrivals_total{service="whatsapp", outcome="postponed"}', values: 0+5x60}
      - {series: 'repasse_arrivals_total{service="whatsapp", outcome="dropped"}', values: 0x60}
      - {series: 'repasse_sends_total{service="whatsapp", outcome="sent"}', values: 0+100x60}
      - {series: 'repasse_sends_total{service="whatsapp", outcome="failed"}', values: 0+5x60}
      - {series: 'repasse_fetched_files_total{service="whatsapp", outcome="stored"}', values: 0+20x60}
      - {series: 'repasse_fetched_files_total{service="whatsapp", outcome="lost"}', values: 0+1x60}
      - {series: repasse_media_store_faults_total, values: 0x40 3x20}
    promql_expr_test:
      - expr: max_over_time(ALERTS{alertstate="firing"}[1h])
        eval_time: 60m
        exp_samples: []

  - name: the routers are gone
    interval: 1m
    input_series:
      - {series: 'up{job="repasse-router", instance="a"}', values: 0x10}
    alert_rule_test:
      - alertname: RepasseReplicaDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, job: repasse-router, instance: a}
            exp_annotations:
              summary: a does not answer scrapes.
              description: >-
                A target whose job has `repasse` in its name misses scrapes. Check the pod, and that the NetworkPolicy
                admits Prometheus.
      - alertname: RepasseNoRouter
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: "No router is running, so no message is accepted or answered."
              description: >-
                No router is being scraped. Read the router's log: a service that cannot start says why in its last
                line.

  - name: a webhook fails, and is then switched off
    interval: 1m
    input_series:
      - {series: 'repasse_troubled_webhooks{state="failing", instance="a"}', values: 1x30 0x39}
      - {series: 'repasse_troubled_webhooks{state="disabled", instance="a"}', values: 0x30 1x39}
      - {series: 'repasse_troubled_webhooks{state="disabled", instance="b"}', values: 0x30 1x39}
    alert_rule_test:
      - {alertname: RepasseWebhookDown, eval_time: 55m, exp_alerts: []}
      - alertname: RepasseWebhookDown
        eval_time: 65m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "Webhooks that take no events: 1."
              description: >-
                A workspace's webhook is failing or switched off. The router's log names it, and
                `repasse webhooks list WORKSPACE` says why. Mend or remove it.

  - name: a provider is down
    interval: 1m
    input_series:
      - {series: 'repasse_model_calls_total{provider="openai", outcome="ok"}', values: 0+100x60}
      - {series: 'repasse_model_calls_total{provider="local", outcome="ok"}', values: 0+10x60}
      - {series: 'repasse_model_calls_total{provider="local", outcome="error"}', values: 0+30x60}
      - {series: 'repasse_turns_total{status="completed"}', values: 0+90x60}
      - {series: 'repasse_turns_total{status="failed"}', values: 0+10x60}
      - {series: 'repasse_turn_seconds_bucket{le="30.0"}', values: 0+90x60}
      - {series: 'repasse_turn_seconds_bucket{le="60.0"}', values: 0+100x60}
      - {series: 'repasse_turn_seconds_bucket{le="+Inf"}', values: 0+100x60}
      - {series: 'repasse_transfers_total{reason="model"}', values: 0+70x60}
      - {series: 'repasse_transfers_total{reason="fallback"}', values: 0+30x60}
    alert_rule_test:
      - alertname: RepasseModelFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, provider: local}
            exp_annotations:
              summary: 75% of calls to local fail.
              description: >-
                Over 20% of a provider's calls fail. Check its key, credit and rate limits. A turn's trail has its
                answer.
      - alertname: RepasseTurnsFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: 10% of turns fail.
              description: >-
                Over 5% of turns fail. Take a `turn_id` from the router's log, and read that turn's `error` with
                `GetTurn`.
      - alertname: RepasseTurnsSlow
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: One turn in twenty takes more than 30 seconds.
              description: >-
                The 95th percentile of turns is over 30 seconds. Compare with `repasse_model_seconds`. A slow turn's
                trail times each call.
      - alertname: RepasseFallingBack
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: 30% of transfers go to a fallback.
              description: >-
                Over 20% of transfers go to a fallback. An orchestrator's model is failing or cannot choose.
                `repasse eval` measures it.

  - name: the database is struggling
    interval: 1m
    input_series:
      - {series: 'repasse_rpcs_total{service="CrmService", code="OK"}', values: 0+80x30}
      - {series: 'repasse_rpcs_total{service="CrmService", code="UNAVAILABLE"}', values: 0+20x30}
      - {series: 'repasse_rpcs_total{service="RouterService", code="RESOURCE_EXHAUSTED"}', values: 0+5x30}
      - {series: repasse_turn_restarts_total, values: 0+1x30}
      - {series: 'repasse_unanswered_messages{instance="a"}', values: 10000x30}
      - {series: 'repasse_unanswered_messages{instance="b"}', values: 10000x30}
    alert_rule_test:
      - alertname: RepasseRpcsFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, service: CrmService}
            exp_annotations:
              summary: CrmService fails 20% of its calls.
              description: >-
                Over 5% of a service's calls end `INTERNAL` or `UNAVAILABLE`. `UNAVAILABLE` points to the database or
                another service. `INTERNAL` has a traceback in the log.
      - alertname: RepasseRefusingMessages
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: The router refuses messages because a workspace's backlog is full.
              description: >-
                The router refuses calls with `RESOURCE_EXHAUSTED`, as it does for `BACKLOG_FULL`. Look for a slow
                provider or a flood from one backend. Otherwise add routers and executors.
      - alertname: RepasseTurnsRestarting
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "Turns keep starting over, so routers are crashing or stalling."
              description: >-
                Turns keep being taken over. Routers are being killed or are stalling: check their memory and CPU.
      - alertname: RepasseBacklog
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: 10000 messages wait for an answer.
              description: >-
                Over 1,000 messages wait. Look for a slow provider or a flood from one backend. Otherwise add routers
                and executors, before messages are refused.

  - name: no backend takes the deliveries
    interval: 1m
    input_series:
      - {series: repasse_outbox_age_seconds, values: 0+60x20}
    alert_rule_test:
      - {alertname: RepasseOutboxStuck, eval_time: 10m, exp_alerts: []}
      - alertname: RepasseOutboxStuck
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: A delivery has waited 12m 0s for a backend or a connection.
              description: >-
                A delivery is over 5 minutes old. Check that a backend reads and acknowledges the outbox. For a
                connection, check that the channels service runs.

  - name: a webhook fails, and is then switched off
    interval: 1m
    input_series:
      - {series: 'repasse_troubled_webhooks{state="failing", instance="a"}', values: 1x30 0x39}
      - {series: 'repasse_troubled_webhooks{state="disabled", instance="a"}', values: 0x30 1x39}
      - {series: 'repasse_troubled_webhooks{state="disabled", instance="b"}', values: 0x30 1x39}
    alert_rule_test:
      - {alertname: RepasseWebhookDown, eval_time: 55m, exp_alerts: []}
      - alertname: RepasseWebhookDown
        eval_time: 65m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "Webhooks that take no events: 1."
              description: >-
                A workspace's webhook is failing or switched off. The router's log names it, and
                `repasse webhooks list WORKSPACE` says why. Mend or remove it.

  - name: a provider is down
    interval: 1m
    input_series:
      - {series: 'repasse_model_down{model="openai/small", instance="a"}', values: 1x10}
      - {series: 'repasse_model_down{model="openai/spare", instance="a"}', values: 1 0x9}
      - {series: 'repasse_turns_waiting{instance="a"}', values: 20x10}
      - {series: 'repasse_turns_waiting{instance="b"}', values: 20x10}
    alert_rule_test:
      - alertname: RepasseModelDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: warning, model: openai/small}
            exp_annotations:
              summary: openai/small is down.
              description: >-
                An executor finds a model down. Check the provider's status. Agents with `fallback_models` go on
                answering.
      - {alertname: RepasseTurnsWaiting, eval_time: 4m, exp_alerts: []}
      - alertname: RepasseTurnsWaiting
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: 20 turns wait for a provider.
              description: >-
                Turns are waiting for a provider. Their contacts get an apology once `answer_within` passes. Publish
                `fallback_models` for new turns, and see `RepasseModelDown`.

  - name: a connection's secrets are wrong, and the media store is down
    interval: 1m
    input_series:
      - {series: repasse_inbox_age_seconds, values: 0+60x20}
      - {series: 'repasse_webhooks_total{service="whatsapp", outcome="stored"}', values: 0+10x20}
      - {series: 'repasse_webhooks_total{service="whatsapp", outcome="forged"}', values: 0+10x20}
      - {series: 'repasse_webhooks_total{service="chatwoot", outcome="stored"}', values: 0+900x20}
      - {series: 'repasse_sends_total{service="whatsapp", outcome="postponed"}', values: 0+10x20}
      - {series: 'repasse_fetched_files_total{service="whatsapp", outcome="lost"}', values: 0+1x20}
      - {series: repasse_media_store_faults_total, values: 0+3x20}
      - {series: repasse_database_write_faults_total, values: 0+3x20}
    alert_rule_test:
      - alertname: RepasseDatabaseCannotWrite
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: "The database takes no writes, and its disk may be full."
              description: >-
                A write failed for the disk in the last 5 minutes. Free some space. Meanwhile health says `NOT_SERVING`,
                and webhooks get 500.
      - alertname: RepasseInboxStuck
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: A webhook has waited 12m 0s for the router.
              description: >-
                A stored webhook is over 5 minutes old. The channels service cannot hand it on. Check the router, then
                `repasse connections WORKSPACE`.
      - alertname: RepasseWebhooksRefused
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning, service: whatsapp}
            exp_annotations:
              summary: 50% of whatsapp webhooks are refused.
              description: >-
                Over 20% of a service's webhooks are refused. See the `outcome` of `repasse_webhooks_total`. `forged`
                means a wrong secret, or a stranger.
      - alertname: RepasseSendsFailing
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: critical, service: whatsapp}
            exp_annotations:
              summary: 100% of sends to whatsapp fail.
              description: >-
                Over 20% of tries to send through a service fail. `repasse connections WORKSPACE` has the service's
                words. Replace an expired token within half an hour, or the waiting messages fail.
      - alertname: RepasseFilesLost
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, service: whatsapp}
            exp_annotations:
              summary: 100% of files from whatsapp are lost.
              description: >-
                Over 20% of contacts' files are lost. If the files are on a private host, check that it is in
                `REPASSE_ALLOWED_TOOL_HOSTS`.
      - alertname: RepasseMediaStoreFailing
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: The router cannot read or write the media store.
              description: >-
                The media store keeps failing. The router's log has the store's words. Check the bucket and its keys, or
                the disk.

  - name: a replica drops a message, and later another
    interval: 1m
    input_series:
      - {series: 'repasse_arrivals_total{service="evolution", outcome="dropped"}', values: 0x4 1x30 2x10}
    alert_rule_test:
      - alertname: RepasseArrivalsDropped
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, service: evolution}
            exp_annotations:
              summary: A message that came through evolution was dropped.
              description: >-
                A message that came in was given up in the last 15 minutes. The channels service's log names the
                connection, and `repasse connections WORKSPACE` says why.
      - {alertname: RepasseArrivalsDropped, eval_time: 30m, exp_alerts: []}
      - alertname: RepasseArrivalsDropped
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: critical, service: evolution}
            exp_annotations:
              summary: A message that came through evolution was dropped.
              description: >-
                A message that came in was given up in the last 15 minutes. The channels service's log names the
                connection, and `repasse connections WORKSPACE` says why.

  - name: a workspace spends its cap, while an executor cannot reach the ledger
    interval: 1m
    input_series:
      - {series: 'repasse_cap_used{workspace="serafim"}', values: 0.5x9 0.9x9 1.01x9}
      - {series: repasse_ledger_behind_seconds, values: 0x9 0+60x19}
    alert_rule_test:
      - {alertname: RepasseCapNear, eval_time: 9m, exp_alerts: []}
      - alertname: RepasseCapNear
        eval_time: 17m
        exp_alerts:
          - exp_labels: {severity: warning, workspace: serafim}
            exp_annotations:
              summary: serafim has spent 90% of its monthly cap.
              description: >-
                A workspace in use has spent 80% of its monthly cap. `repasse usage WORKSPACE` shows where it went.
      - {alertname: RepasseCapReached, eval_time: 17m, exp_alerts: []}
      - {alertname: RepasseCapNear, eval_time: 22m, exp_alerts: []}
      - alertname: RepasseCapReached
        eval_time: 22m
        exp_alerts:
          - exp_labels: {severity: critical, workspace: serafim}
            exp_annotations:
              summary: "serafim has reached its monthly cap, and its contacts get no answer."
              description: >-
                A workspace in use has spent its monthly cap. Its contacts wait in its queue. `repasse workspaces limit`
                raises the cap.
      - {alertname: RepasseLedgerBehind, eval_time: 12m, exp_alerts: []}
      - alertname: RepasseLedgerBehind
        eval_time: 17m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: An executor cannot report what it spends.
              description: >-
                An executor has been unable to report its counts for 5 minutes. Check its `REPASSE_ROUTER_ADDRESS`, and
                that the router and its database are up. Do not restart the executor: it holds the counts.
