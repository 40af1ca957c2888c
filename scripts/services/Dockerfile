# Stand-ins for the official images of PostgreSQL and Redis. Each starts as root, and has its data in a volume.
ARG BASE

FROM ${BASE} AS base
ARG DEBIAN_FRONTEND=noninteractive
RUN printf '#!/bin/sh\nexit 101\n' >/usr/sbin/policy-rc.d && chmod +x /usr/sbin/policy-rc.d && apt-get update

# This one is for the sandbox of a project that uses both.
FROM base AS clients
RUN apt-get install -y --no-install-recommends python3-psycopg2 python3-redis && touch /paddock-test-image

FROM base AS redis
RUN apt-get install -y --no-install-recommends redis-server && mkdir /data && chown redis:redis /data
VOLUME /data
WORKDIR /data
COPY redis.sh /usr/local/bin/docker-entrypoint.sh
ENTRYPOINT ["docker-entrypoint.sh"]
CMD ["redis-server"]

FROM base AS postgres
RUN mkdir -p /etc/postgresql-common/createcluster.d \
  && echo 'create_main_cluster = false' >/etc/postgresql-common/createcluster.d/none.conf \
  && apt-get install -y --no-install-recommends postgresql \
  && ln -s /usr/lib/postgresql/*/bin /usr/lib/postgresql-bin \
  && install -d -o postgres -g postgres -m 3777 /var/run/postgresql \
  && install -d -o postgres -g postgres -m 1777 /var/lib/postgresql/data
ENV PATH=$PATH:/usr/lib/postgresql-bin PGDATA=/var/lib/postgresql/data LANG=C.UTF-8
VOLUME /var/lib/postgresql/data
COPY postgres.sh /usr/local/bin/docker-entrypoint.sh
ENTRYPOINT ["docker-entrypoint.sh"]
CMD ["postgres"]
