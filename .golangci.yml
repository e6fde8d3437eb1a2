version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - exhaustive
    - gocognit
    - gocritic
    - intrange
    - modernize
    - nilerr
    - noctx
    - nolintlint
    - revive
    - thelper
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    errcheck:
      # Closing what was only read, or is being thrown away.
      exclude-functions:
        - (io.Closer).Close
        - (io.ReadCloser).Close
        - (io.WriteCloser).Close
        - (net.Conn).Close
        - (*os.File).Close
        - (*go.etcd.io/bbolt.DB).Close
        - os.RemoveAll
    exhaustive:
      default-signifies-exhaustive: true
    gocognit:
      min-complexity: 30
    nolintlint:
      require-explanation: true
      require-specific: true
    # Imports run one way. Each layer lists the packages of this module that it may use.
    depguard:
      rules:
        leaves:
          files: ["${config-path}/config/**", "${config-path}/deploy/**"]
          list-mode: lax
          deny: [{pkg: muster/, desc: imports run one way}]
        ownership:
          files: ["${config-path}/ownership/**"]
          list-mode: lax
          deny: [{pkg: muster/, desc: imports run one way}]
        board:
          files: ["${config-path}/internal/board/**"]
          list-mode: lax
          allow: [muster/ownership, muster/internal/board/project]
          deny: [{pkg: muster/, desc: imports run one way}]
        ledger:
          files: ["${config-path}/internal/ledger/**"]
          list-mode: lax
          allow: [muster/ownership, muster/internal/board, muster/internal/ledger]
          deny: [{pkg: muster/, desc: imports run one way}]
        store:
          files: ["${config-path}/store/**"]
          list-mode: lax
          allow: [muster/ownership, muster/internal/board, muster/internal/ledger, muster/store]
          deny: [{pkg: muster/, desc: imports run one way}]
        cluster:
          files: ["${config-path}/cluster/**"]
          list-mode: lax
          allow: [muster/config, muster/ownership, muster/internal/board, muster/internal/ledger, muster/store]
          deny: [{pkg: muster/, desc: imports run one way}]
        tickets:
          files: ["${config-path}/internal/tickets/**"]
          list-mode: lax
          allow: [muster/config, muster/ownership, muster/internal/board, muster/internal/ledger, muster/store, muster/cluster, muster/internal/tickets]
          deny: [{pkg: muster/, desc: imports run one way}]
        runner:
          files: ["${config-path}/internal/runner/**"]
          list-mode: lax
          allow: [muster/config, muster/ownership, muster/internal/board, muster/internal/ledger, muster/store, muster/cluster, muster/internal/tickets, muster/internal/runner]
          deny: [{pkg: muster/, desc: imports run one way}]
        loops:
          files: ["${config-path}/scheduler/**", "${config-path}/recovery/**", "${config-path}/internal/health/**", "${config-path}/internal/tracker/**", "${config-path}/internal/archive/**", "${config-path}/internal/backup/**"]
          list-mode: lax
          allow: [muster/config, muster/ownership, muster/internal/board, muster/internal/ledger, muster/store, muster/cluster, muster/internal/tickets, muster/internal/runner, muster/internal/tracker, muster/internal/archive, muster/internal/health]
          deny: [{pkg: muster/, desc: imports run one way}]
        api:
          files: ["${config-path}/internal/api/**"]
          list-mode: lax
          allow: [muster/config, muster/ownership, muster/internal/board, muster/internal/ledger, muster/store, muster/cluster, muster/internal/tickets, muster/internal/runner, muster/scheduler, muster/recovery, muster/internal/health, muster/internal/tracker, muster/internal/archive, muster/internal/backup, muster/internal/api]
          deny: [{pkg: muster/, desc: imports run one way}]
        daemon:
          files: ["${config-path}/internal/daemon/**"]
          list-mode: lax
          allow: [muster/config, muster/deploy, muster/ownership, muster/internal/board, muster/internal/ledger, muster/store, muster/cluster, muster/internal/tickets, muster/internal/runner, muster/scheduler, muster/recovery, muster/internal/health, muster/internal/tracker, muster/internal/archive, muster/internal/backup, muster/internal/api, muster/internal/daemon]
          deny: [{pkg: muster/, desc: imports run one way}]
        pure:
          files: ["${config-path}/ownership/**", "${config-path}/internal/board/**", "!$test"]
          list-mode: lax
          deny: [{pkg: os, desc: no I/O here}, {pkg: net, desc: no I/O here}, {pkg: log, desc: no I/O here}]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
