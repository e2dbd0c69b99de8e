# Varve on PostgreSQL and an S3 store, on one machine. docs/deployment.md says how to start it.
name: varve

services:
  varve:
    build: ..
    restart: unless-stopped
    stop_grace_period: 1m # for requests under way, and the last shipment
    ports:
      - 127.0.0.1:8000:8000
    environment:
      VARVE_STORE: s3://varve/lake?endpoint=http://store:9000
      VARVE_DATABASE: postgres://varve@database/varve?sslmode=disable
      VARVE_SECRET: ${VARVE_SECRET:?put it in deploy/.env, as docs/deployment.md shows}
      PGPASSWORD: ${DATABASE_PASSWORD:?put it in deploy/.env}
      AWS_ACCESS_KEY_ID: varve
      AWS_SECRET_ACCESS_KEY: ${STORE_PASSWORD:?put it in deploy/.env}
    volumes:
      - varve:/var/lib/varve
    depends_on:
      database: {condition: service_healthy}
      store: {condition: service_healthy}

  database:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: varve
      POSTGRES_PASSWORD: ${DATABASE_PASSWORD}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, varve] # over TCP, which is off while the image sets itself up
      interval: 2s
      retries: 30

  store:
    build: # MinIO no longer publishes images. This is the build that the tests use.
      dockerfile_inline: |
        FROM mambaorg/micromamba:2
        RUN micromamba install --yes --name base --channel conda-forge minio-server=2025.01.20.14.49.07 curl && micromamba clean --all --yes
        USER root
        RUN install -d -o mambauser /data
        USER mambauser
    restart: unless-stopped
    entrypoint: [sh, -c, mkdir -p /data/varve && exec /opt/conda/bin/minio server /data] # the folder is the bucket
    environment:
      MINIO_ROOT_USER: varve
      MINIO_ROOT_PASSWORD: ${STORE_PASSWORD}
      MINIO_UPDATE: "off"
    volumes:
      - store:/data
    healthcheck:
      test: [CMD, /opt/conda/bin/curl, -fsS, "http://127.0.0.1:9000/minio/health/cluster"]
      interval: 2s
      retries: 30

volumes:
  varve:
  database:
  store:
