version: "2"
run:
  timeout: 15m
  build-tags: [full]
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - forbidigo
    - gocritic
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    depguard:
      rules:
        product:
          files: ["!$test", "!**/test/**", "!**/hack/**"]
          deny:
            - {pkg: os/exec, desc: the agent runs no programs}
            - {pkg: k8s.io/client-go/kubernetes, desc: the full clientset would double the binary}
        host-side:
          files: ["**/pkg/health/**", "**/pkg/metrics/**", "**/internal/probe/**", "**/internal/rule/**"]
          deny:
            - {pkg: k8s.io, desc: this package must not know of the API server}
    errcheck:
      # Nothing can be done about a terminal that takes no more output.
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    forbidigo:
      forbid:
        - {pattern: ^time\.(Now|Since|Until)$, msg: this package is pure; take the time as an argument}
  exclusions:
    presets: [std-error-handling]
    rules:
      - {linters: [forbidigo], path-except: (internal/(plan|outage|rule|pods)|pkg/taint)/}
      - {linters: [forbidigo], path: _test\.go}
formatters:
  enable: [gofmt]
