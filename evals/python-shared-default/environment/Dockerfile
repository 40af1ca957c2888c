ARG PADDOCK_BASE_IMAGE=debian:bookworm-slim
FROM ${PADDOCK_BASE_IMAGE}
RUN apt-get update && apt-get install -y --no-install-recommends python3 && rm -rf /var/lib/apt/lists/*
WORKDIR /app
COPY app/ ./
