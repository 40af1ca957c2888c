#!/bin/bash
set -eu
python3 -c 'import collections, json; print(json.dumps(collections.Counter(line.split()[2] for line in open("access.log"))))' >counts.json
