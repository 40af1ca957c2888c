#!/bin/bash
set -eu
sed -i 's/\bCalc\b/Subtotal/g' ./*.go
