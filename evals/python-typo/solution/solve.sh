#!/bin/bash
set -eu
sed -i s/nmae/name/ greet.py
