#!/bin/bash
set -eu
sed -i 's/tags=\[\]):/tags=None):\n    if tags is None:\n        tags = []/' tags.py
