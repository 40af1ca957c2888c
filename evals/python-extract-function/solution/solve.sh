#!/bin/bash
set -eu
sed -i 's/"-".join(title.lower().split())/slugify(title)/' urls.py
printf '\n\ndef slugify(title):\n    return "-".join(title.lower().split())\n' >>urls.py
