#!/bin/bash
(
  set -eux
  [ "$(cat VERSION)" = 2.7.1 ]
)
echo $(($? == 0)) >/logs/verifier/reward.txt
