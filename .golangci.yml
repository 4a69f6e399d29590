version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - durationcheck
    - errorlint
    - misspell
    - nilerr
    - nolintlint
    - revive
    - rowserrcheck
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      - std-error-handling
    rules:
      # A table's type sets the signature of its entries.
      - linters: [unparam]
        text: 'init#\d+\$\d+ - result'
      # The benchmarks serve one repository, and get their replies through must.
      - linters: [bodyclose, unparam]
        path: test/bench/(load|world)\.go
formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - github.com/wardyn-broker/wardyn-broker
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
