# From the top of the checkout: docker build -f deploy/Dockerfile -t streamgauge .
FROM --platform=$BUILDPLATFORM golang:1.26-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
ARG VERSION=devel
RUN CGO_ENABLED=0 GOARCH=$TARGETARCH go build -trimpath -o /streamgauge \
    -ldflags "-s -w -X github.com/streamgauge/streamgauge/cmd/streamgauge/internal/commands/version.release=$VERSION" ./cmd/streamgauge

FROM debian:bookworm-slim
# The gateway runs redis-server as its child. curl is for the health check.
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates curl redis-server \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --home-dir /var/lib/streamgauge --no-create-home streamgauge \
    && install -d -o streamgauge -g streamgauge -m 700 /var/lib/streamgauge
COPY --from=build /streamgauge /usr/local/bin/streamgauge
USER 10001:10001
# These are not loopback, so MQTT needs credentials and HTTP a token.
ENV STREAMGAUGE_DATA_DIR=/var/lib/streamgauge \
    STREAMGAUGE_MQTT_LISTEN=0.0.0.0:1883 \
    STREAMGAUGE_HTTP_LISTEN=0.0.0.0:9480
VOLUME /var/lib/streamgauge
EXPOSE 1883 9480
HEALTHCHECK CMD ["curl", "-fsS", "--noproxy", "*", "http://127.0.0.1:9480/healthz"]
ENTRYPOINT ["streamgauge"]
CMD ["run"]
