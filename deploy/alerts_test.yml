rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - name: a restart is no outage, and other jobs are not ours
    interval: 1m
    input_series:
      - {series: 'up{job="muster",instance="a"}', values: 1 0x20}
      - {series: 'up{job="muster",instance="b"}', values: 1 0 0 1x20}
      - {series: 'up{job="node",instance="c"}', values: 0x20}
    alert_rule_test:
      - {alertname: MusterHostDown, eval_time: 4m}
      - alertname: MusterHostDown
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: warning, job: muster, instance: a}
            exp_annotations: {summary: 'a does not answer.'}
  - name: an election is no outage
    interval: 1m
    input_series:
      - {series: 'muster_check_failing{job="muster",instance="a",check="ledger"}', values: 0 1x20}
      - {series: 'muster_check_failing{job="muster",instance="b",check="ledger"}', values: 0 1 0x20}
    alert_rule_test:
      - {alertname: MusterLedgerAway, eval_time: 2m}
      - alertname: MusterLedgerAway
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: critical, job: muster, instance: a, check: ledger}
            exp_annotations: {summary: 'a cannot read or write the ledger.'}
  - name: a stuck daemon
    interval: 1m
    input_series:
      - {series: 'muster_check_failing{job="muster",instance="a",check="watchdog"}', values: 0 0 1x20}
    alert_rule_test:
      - {alertname: MusterStuck, eval_time: 1m}
      - alertname: MusterStuck
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: critical, job: muster, instance: a, check: watchdog}
            exp_annotations: {summary: 'A part of the daemon on a makes no progress.'}
  - name: a ledger that is away hides the stale replica that follows from it
    interval: 1m
    input_series:
      - {series: 'muster_check_failing{job="muster",instance="a",check="disk"}', values: 1x20}
      - {series: 'muster_check_failing{job="muster",instance="b",check="replica"}', values: 1x20}
      - {series: 'muster_check_failing{job="muster",instance="b",check="ledger"}', values: 1x20}
    alert_rule_test:
      - {alertname: MusterHostUnwell, eval_time: 3m}
      - alertname: MusterHostUnwell
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, job: muster, instance: a, check: disk}
            exp_annotations: {summary: 'The disk check fails on a.'}
  - name: what every host sees is one alert
    interval: 1m
    input_series:
      - {series: 'muster_check_failing{job="muster",instance="a",check="dispatch"}', values: 1x20}
      - {series: 'muster_check_failing{job="muster",instance="b",check="dispatch"}', values: 1x20}
    alert_rule_test:
      - {alertname: MusterWorkWaits, eval_time: 3m}
      - alertname: MusterWorkWaits
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, job: muster}
            exp_annotations: {summary: 'Tickets wait that should have started.'}
  - name: each check of the fleet is an alert of its own, and a blocked ticket is none
    interval: 1m
    input_series:
      - {series: 'muster_check_failing{job="muster",instance="a",check="budget"}', values: 1x20}
      - {series: 'muster_check_failing{job="muster",instance="b",check="budget"}', values: 0x20}
      - {series: 'muster_check_failing{job="muster",instance="a",check="stalls"}', values: 1x20}
    alert_rule_test:
      - {alertname: MusterFleetUnwell, eval_time: 9m}
      - alertname: MusterFleetUnwell
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, job: muster, check: budget}
            exp_annotations: {summary: 'The budget check fails.'}
  - name: a fleet of one is not expected to have a spare
    interval: 1m
    input_series:
      - {series: 'muster_spare_hosts{job="muster",instance="a"}', values: 0x90}
      - {series: 'muster_roster_hosts{job="muster",instance="a",roster="raw"}', values: 3x90}
      - {series: 'muster_spare_hosts{job="muster-solo",instance="z"}', values: 0x90}
      - {series: 'muster_roster_hosts{job="muster-solo",instance="z",roster="raw"}', values: 1x90}
    alert_rule_test:
      - {alertname: MusterNoSpareHost, eval_time: 50m}
      - alertname: MusterNoSpareHost
        eval_time: 70m
        exp_alerts:
          - exp_labels: {severity: warning, job: muster}
            exp_annotations: {summary: 'The loss of one more host could stop the fleet.'}
  - name: one failover is not many
    interval: 1m
    input_series:
      - {series: 'muster_takeovers_total{job="muster",instance="a"}', values: 0 8x60 8+2x40}
    alert_rule_test:
      - {alertname: MusterTakeovers, eval_time: 55m}
      - alertname: MusterTakeovers
        eval_time: 90m
        exp_alerts:
          - exp_labels: {severity: warning, job: muster}
            exp_annotations: {summary: 'Tickets keep being taken from lost hosts.'}
  - name: lost races are not failures
    interval: 1m
    input_series:
      - {series: 'muster_claims_total{job="muster",instance="a",result="failed"}', values: 0+3x30}
      - {series: 'muster_claims_total{job="muster",instance="b",result="lost"}', values: 0+9x30}
    alert_rule_test:
      - {alertname: MusterClaimsFail, eval_time: 5m}
      - alertname: MusterClaimsFail
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: muster, instance: a, result: failed}
            exp_annotations: {summary: 'a keeps failing to write its claims.'}
  - name: a pause that was forgotten
    interval: 4m
    input_series:
      - {series: 'muster_paused{job="muster",instance="a"}', values: 1x300}
      - {series: 'muster_tickets{job="muster",instance="a",status="todo"}', values: 4x300}
    alert_rule_test:
      - {alertname: MusterLeftPaused, eval_time: 11h}
      - alertname: MusterLeftPaused
        eval_time: 13h
        exp_alerts:
          - exp_labels: {severity: warning, job: muster}
            exp_annotations: {summary: 'The fleet has been paused for half a day, with tickets waiting.'}
  - name: an upgrade that was not finished
    interval: 4m
    input_series:
      - {series: 'muster_check_failing{job="muster",instance="a",check="versions"}', values: 1x400}
    alert_rule_test:
      - {alertname: MusterMixedVersions, eval_time: 23h}
      - alertname: MusterMixedVersions
        eval_time: 25h
        exp_alerts:
          - exp_labels: {severity: info, job: muster}
            exp_annotations: {summary: 'Hosts have run different versions for a day.'}
