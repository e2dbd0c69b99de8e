# docker build --build-arg VERSION=$(git describe --tags --always) -t varve .
FROM golang:1.26-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY cmd cmd
COPY internal internal
COPY Makefile ./
RUN make --silent licenses > /THIRD-PARTY-LICENSES
ARG VERSION=devel
RUN go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o /varve ./cmd/varve

# DuckDB needs the C and C++ libraries, which this has. curl is for the health check.
FROM debian:bookworm-slim
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates curl \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --system --uid 10001 --create-home --home-dir /var/lib/varve varve
COPY --from=build /varve /usr/local/bin/varve
COPY LICENSE NOTICE /usr/share/doc/varve/
COPY --from=build /THIRD-PARTY-LICENSES /usr/share/doc/varve/
USER 10001
ENV HOME=/var/lib/varve VARVE_DATA=/var/lib/varve/data VARVE_LISTEN=:8000
VOLUME /var/lib/varve
EXPOSE 8000
HEALTHCHECK --interval=10s --start-period=30s CMD ["curl", "-fsS", "http://127.0.0.1:8000/_ready"]
ENTRYPOINT ["varve"]
CMD ["serve"]
