#!/bin/bash
set -eu
sed -n 's/^timeout = //p' conf.d/* | tail -n 1 >answer.txt
