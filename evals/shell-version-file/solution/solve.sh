#!/bin/bash
set -eu
echo 2.7.1 >VERSION
