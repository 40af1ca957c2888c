#!/bin/bash
(
  set -eux
  grep -Eqx '(\./)?shop/ledger\.py' answer.txt
  [ "$(wc -w <answer.txt)" = 1 ]
)
echo $(($? == 0)) >/logs/verifier/reward.txt
