#!/bin/bash
(
  set -eux
  cp /tests/hidden_test.go .
  go test -vet=off .
)
echo $(($? == 0)) >/logs/verifier/reward.txt
