#!/bin/bash
(
  set -eux
  [ "$(tr -d "[:space:]" <answer.txt)" = 45 ]
)
echo $(($? == 0)) >/logs/verifier/reward.txt
