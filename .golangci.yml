version: "2"
run:
  build-tags: [interop, model, engines, projects, harbor, agents, kubernetes, soak, install]
linters:
  enable: [bodyclose, errorlint, gocritic, nilerr, noctx, nolintlint, revive, rowserrcheck, unconvert, unparam, usetesting, wastedassign]
  settings:
    errcheck:
      exclude-functions: [os.RemoveAll, fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    staticcheck:
      dot-import-whitelist: &dot
        - github.com/paddock/paddock/internal/testenv
        - github.com/paddock/paddock/internal/testenv/scripted
    revive:
      enable-default-rules: true
      rules:
        - name: dot-imports
          arguments: [{ allowedPackages: *dot }]
  exclusions:
    rules:
      # A deferred Close is for what was only read, or whose Close is also checked.
      - linters: [errcheck]
        source: "^\\s*defer .*\\.Close\\(\\)$"
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
