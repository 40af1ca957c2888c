#!/bin/sh
# Copies each named file to NAME.bak.
for file in $@; do
  cp $file $file.bak
done
