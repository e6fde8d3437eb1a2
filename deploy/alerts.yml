# What to do about each is in docs/operations.md. Test them with: promtool test rules alerts_test.yml
groups:
  - name: muster
    rules:
      - alert: MusterHostDown
        expr: >-
          up{job=~"muster.*"} == 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: '{{ $labels.instance }} does not answer.'}
      - alert: MusterLedgerAway
        expr: >-
          muster_check_failing{check="ledger"} == 1
        for: 2m
        labels: {severity: critical}
        annotations: {summary: '{{ $labels.instance }} cannot read or write the ledger.'}
      - alert: MusterStuck
        expr: >-
          muster_check_failing{check="watchdog"} == 1
        for: 1m
        labels: {severity: critical}
        annotations: {summary: 'A part of the daemon on {{ $labels.instance }} makes no progress.'}
      - alert: MusterHostUnwell
        expr: >-
          muster_check_failing{check=~"standoff|replica|disk|certificate|api_certificate|in_flight|archive|export|quota"} == 1
          unless on (job, instance) muster_check_failing{check="ledger"} == 1
        for: 5m
        labels: {severity: warning}
        annotations: {summary: 'The {{ $labels.check }} check fails on {{ $labels.instance }}.'}
      - alert: MusterWorkWaits
        expr: >-
          max by (job) (muster_check_failing{check="dispatch"}) == 1
        for: 5m
        labels: {severity: critical}
        annotations: {summary: 'Tickets wait that should have started.'}
      - alert: MusterFleetUnwell
        expr: >-
          max by (job, check) (muster_check_failing{check=~"hosts|productivity|phase_age|triage|event_rate|pull_requests|budget|trackers|alerts"}) == 1
        for: 10m
        labels: {severity: warning}
        annotations: {summary: 'The {{ $labels.check }} check fails.'}
      - alert: MusterNoSpareHost
        expr: >-
          max by (job) (muster_spare_hosts) == 0 and max by (job) (muster_roster_hosts{roster="raw"}) > 1
        for: 1h
        labels: {severity: warning}
        annotations: {summary: 'The loss of one more host could stop the fleet.'}
      - alert: MusterTakeovers
        expr: >-
          sum by (job) (increase(muster_takeovers_total[1h])) > 20
        for: 5m
        labels: {severity: warning}
        annotations: {summary: 'Tickets keep being taken from lost hosts.'}
      - alert: MusterClaimsFail
        expr: >-
          rate(muster_claims_total{result="failed"}[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: '{{ $labels.instance }} keeps failing to write its claims.'}
      - alert: MusterLeftPaused
        expr: >-
          max by (job) (muster_paused) == 1 and max by (job) (muster_tickets{status="todo"}) > 0
        for: 12h
        labels: {severity: warning}
        annotations: {summary: 'The fleet has been paused for half a day, with tickets waiting.'}
      - alert: MusterMixedVersions
        expr: >-
          max by (job) (muster_check_failing{check="versions"}) == 1
        for: 1d
        labels: {severity: info}
        annotations: {summary: 'Hosts have run different versions for a day.'}
