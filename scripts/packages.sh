# shellcheck shell=bash
# Lists the packages for the scripts that run tests.

# The race detector would wait a second at the end of each package.
export GORACE=atexit_sleep_ms=0

concurrent='/(agent|sandbox|internal/(box|changes|delegate|engine|host|image|land|mcpserver|model|project/mask|session|store|verdict|wire|workcopy)(/.*)?)$'

# packages prints those that have tests and do not match a pattern: with "race" the concurrent ones, and else the rest.
packages() {
  local invert=-v
  [ "$1" != race ] || invert=
  go list -f '{{if or .TestGoFiles .XTestGoFiles}}{{.ImportPath}}{{end}}' ./... | grep -v -E "$2" | grep $invert -E "$concurrent"
}
