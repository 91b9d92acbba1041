# `docker compose up` runs the demo. docs/docker.md lists the variables for your own data.
name: tilecast

x-tilecast: &tilecast
  build: .
  init: true
  working_dir: /data

x-data: &data
  type: bind
  source: ${TILECAST_DATA:-.}
  target: /data
  read_only: true

services:
  prepare:
    <<: *tilecast
    command: >-
      prepare --maps ${TILECAST_PREPARE_OPTIONS:-} --
      "${TILECAST_VIDEO:-synthetic}" "/packages/${TILECAST_VIDEO:-synthetic}"
    volumes: [*data, "packages:/packages"]

  server:
    <<: *tilecast
    working_dir: /packages
    command: [serve, "/packages/${TILECAST_VIDEO:-synthetic}", --host, 0.0.0.0, --port, "8080"]
    volumes: ["packages:/packages:ro"]
    ports: ["127.0.0.1:${TILECAST_PORT:-8080}:8080"]
    depends_on:
      prepare: {condition: service_completed_successfully}
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import urllib.request; urllib.request.urlopen("http://127.0.0.1:8080/health")
      interval: 2s
      timeout: 5s
      retries: 15

  client:
    <<: *tilecast
    command:
      - demo
      - --url=http://server:8080/manifest.mpd
      - --head=${TILECAST_HEAD:-synthetic}
      - --bandwidth=${TILECAST_BANDWIDTH:-auto}
      - --out=/results
    volumes: [*data, "results:/results"]
    depends_on:
      server: {condition: service_healthy}

  # nginx serves the same packages over HTTP/2, which `server` does not speak.
  edge:
    image: nginx:1.28-alpine
    profiles: [edge]
    volumes: ["./nginx.conf:/etc/nginx/conf.d/default.conf:ro", "packages:/packages:ro"]
    ports: ["127.0.0.1:${TILECAST_EDGE_PORT:-8081}:8081"]
    depends_on:
      prepare: {condition: service_completed_successfully}

  # Dask runs whatever code it is sent, so no port of the cluster is published.
  scheduler:
    <<: *tilecast
    profiles: [cluster]
    entrypoint: [dask]
    command: [scheduler, --host, 0.0.0.0, --port, "8786", --no-dashboard]

  worker:
    <<: *tilecast
    profiles: [cluster]
    entrypoint: [dask]
    command: [worker, "tcp://scheduler:8786", --nthreads, "1", --no-dashboard]
    scale: ${TILECAST_WORKERS:-2}
    volumes: [*data, "packages:/packages:ro"]
    depends_on: [scheduler]

  sweep:
    <<: *tilecast
    profiles: [cluster]
    command:
      - sweep
      - --scheduler=tcp://scheduler:8786
      - --out=/results/${TILECAST_EXPERIMENT:-experiment.toml}
      - --
      - ${TILECAST_EXPERIMENT:-experiment.toml}
    volumes: [*data, "packages:/packages:ro", "results:/results"]
    depends_on: [worker]

volumes:
  packages:
  results:
