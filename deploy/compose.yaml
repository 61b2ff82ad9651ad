# A site's gateway, with its own Redis inside. docs/install.md has the steps.
name: streamgauge

services:
  gateway:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    environment:
      # A container's host name says nothing.
      STREAMGAUGE_SITE: ${STREAMGAUGE_SITE:?name this site}
      STREAMGAUGE_NATS_URL: ${STREAMGAUGE_NATS_URL:?give the address of the centre}
      STREAMGAUGE_HTTP_TOKEN: ${STREAMGAUGE_HTTP_TOKEN:?choose a token for the status page}
      STREAMGAUGE_MQTT_CREDENTIALS: /var/lib/streamgauge/devices.jsonl
    ports:
      - "1883:1883"
      - "127.0.0.1:9480:9480"
    volumes:
      - data:/var/lib/streamgauge
    # Redis gets a quarter of this.
    mem_limit: 2g
    ulimits:
      nofile: 65536
    restart: unless-stopped
    stop_grace_period: 20s
    init: true
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

volumes:
  # Acknowledged samples and undelivered results. `docker compose down --volumes` deletes them.
  data:
