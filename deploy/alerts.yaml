# Prometheus alert rules, for a scrape job named streamgauge. docs/operations.md says what to do about each.
# critical means that samples are lost, not being taken, or soon will not be.
groups:
  - name: streamgauge
    rules:
      - alert: StreamgaugeDown
        expr: up{job="streamgauge"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped."

      - alert: StreamgaugeLinkDown
        expr: streamgauge_link_up{link=~"mqtt|redis"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} takes no samples: {{ $labels.link }} is down."

      - alert: StreamgaugeIntakeHeldBack
        expr: streamgauge_intake_held_back == 1 and ignoring (link) streamgauge_link_up{link="redis"} == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} takes no samples: Redis is full or refuses them."

      # The counter can be 1 from a gateway's first scrape, so the rule looks for a young process too.
      - alert: StreamgaugeRedisEmptied
        expr: |
          streamgauge_redis_emptied_total > 0
            and (changes(streamgauge_redis_emptied_total[1h]) > 0 or time() - process_start_time_seconds < 3600)
        labels: {severity: critical}
        annotations:
          summary: "The Redis of {{ $labels.instance }} has lost its data."

      - alert: StreamgaugeSessionLost
        expr: |
          streamgauge_mqtt_sessions_lost_total > 0
            and (changes(streamgauge_mqtt_sessions_lost_total[1h]) > 0 or time() - process_start_time_seconds < 3600)
        labels: {severity: critical}
        annotations:
          summary: "The broker of {{ $labels.instance }} has lost its session, and the samples that it kept."

      # The gateway has waited already, so these three fire at once.
      - alert: StreamgaugeNothingMeasured
        expr: streamgauge_problems{check="streams"} > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} measures nothing: it has no stream, or all are silent."

      - alert: StreamgaugeSamplesDropped
        expr: streamgauge_problems{check=~"limits|rejects"} > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} drops samples: see its {{ $labels.check }}."

      - alert: StreamgaugeCertificateExpired
        expr: streamgauge_problems{check="certificates"} > 0
        labels: {severity: critical}
        annotations:
          summary: "A certificate of {{ $labels.instance }} has expired."

      - alert: StreamgaugeCertificateExpiring
        expr: streamgauge_certificate_expiry_timestamp_seconds{job="streamgauge"} - time() < 30 * 86400 > 0
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.setting }} of {{ $labels.instance }} expires within 30 days."

      - alert: StreamgaugeLittleRoom
        expr: streamgauge_outage_room_seconds < 3600 and streamgauge_delivery_failing == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has room for under an hour more of this outage."

      - alert: StreamgaugeRedisNearlyFull
        expr: streamgauge_redis_used_bytes / (streamgauge_redis_max_bytes > 0) > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The Redis of {{ $labels.instance }} is over 90 % full."

      - alert: StreamgaugeDeliveryFailing
        expr: streamgauge_delivery_failing == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Results from {{ $labels.instance }} are not reaching the centre."

      - alert: StreamgaugeBacklogOld
        expr: streamgauge_backlog_age_seconds > 300 and streamgauge_delivery_failing == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The backlog of {{ $labels.instance }} is not draining, though the uplink works."

      - alert: StreamgaugeResultsParked
        expr: streamgauge_parked_jobs > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has parked results that cannot be sent."

      - alert: StreamgaugeClosingLate
        expr: |
          streamgauge_overdue_window_age_seconds > 10
            or histogram_quantile(0.99, rate(streamgauge_closing_delay_seconds_bucket[5m])) > 10
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Windows at {{ $labels.instance }} close over 10 s late."

      - alert: StreamgaugeManyRejects
        expr: |
          sum without (outcome) (rate(streamgauge_samples_total{outcome="rejected"}[5m]))
            / sum without (outcome) (rate(streamgauge_samples_total[5m])) > 0.05
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} rejects over 5 % of samples."

      - alert: StreamgaugeManySilent
        expr: sum without (state) (streamgauge_streams{state="silent"}) / sum without (state) (streamgauge_streams) > 0.5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Over half the streams at {{ $labels.instance }} are silent."

      - alert: StreamgaugeCamerasNotMeasured
        expr: streamgauge_cameras{state="unmeasured"} > 0 and ignoring (state) streamgauge_cameras{state="measured"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} measures none of the cameras that it probes or polls."

      - alert: StreamgaugeMediaServerDown
        expr: streamgauge_media_server_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot poll {{ $labels.server }}."
