#!/bin/bash
set -eu
sed -i 's|^\tc.seen\[word\]++|\tif c.seen == nil {\n\t\tc.seen = map[string]int{}\n\t}\n&|' counter.go
