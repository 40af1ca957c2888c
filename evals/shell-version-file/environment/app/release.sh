#!/bin/sh
echo "release $(cat VERSION)"
