#!/bin/bash
(
  set -eux
  [ -z "$(grep -w Calc ./*.go)" ]
  cp /tests/hidden_test.go .
  go test -vet=off .
)
echo $(($? == 0)) >/logs/verifier/reward.txt
