#!/bin/bash
(
  set -eux
  cd "$(mktemp -d)"
  echo one >"a b"
  echo two >c
  bash /app/backup.sh "a b" c
  cmp "a b" "a b.bak"
  cmp c c.bak
)
echo $(($? == 0)) >/logs/verifier/reward.txt
