#!/bin/bash
set -eu
sed -i 's/in \$@/in "$@"/; s/cp .*/cp "$file" "$file.bak"/' backup.sh
