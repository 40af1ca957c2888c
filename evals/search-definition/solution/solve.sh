#!/bin/bash
set -eu
grep -rl '^def refund(' shop >answer.txt
