#!/bin/bash
(
  set -eux
  [ "$(tr -d "[:space:]" <answer.txt)" = 477 ]
)
echo $(($? == 0)) >/logs/verifier/reward.txt
