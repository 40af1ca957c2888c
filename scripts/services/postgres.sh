#!/bin/bash
set -euo pipefail
case $1 in -*) set -- postgres "$@" ;; esac
[ "$1" = postgres ] || exec "$@"

chmod 700 "$PGDATA"
if [ "$(id -u)" = 0 ]; then
  chown -R postgres "$PGDATA" /var/run/postgresql
  exec setpriv --reuid postgres --regid postgres --init-groups "$0" "$@"
fi

if [ ! -s "$PGDATA/PG_VERSION" ]; then
  if [ -z "${POSTGRES_PASSWORD:-}" ]; then
    echo "Error: the database is new, and POSTGRES_PASSWORD is not set." >&2
    exit 1
  fi
  user=${POSTGRES_USER:-postgres}
  database=${POSTGRES_DB:-$user}
  initdb --username "$user" --pwfile <(echo "$POSTGRES_PASSWORD") --auth-local trust --auth-host "${POSTGRES_HOST_AUTH_METHOD:-scram-sha-256}"
  echo "listen_addresses = '*'" >>"$PGDATA/postgresql.conf"
  # This server has only its Unix socket, and pg_isready succeeds for it. The pause stands for an image's own scripts.
  pg_ctl --wait --options "-c listen_addresses=''" start
  [ "$database" = postgres ] || createdb --username "$user" "$database"
  sleep 1
  pg_ctl --wait --mode fast stop
fi
exec "$@"
