#!/bin/bash
set -eu
sed -i 's|items / perPage|(items + perPage - 1) / perPage|' pages.go
