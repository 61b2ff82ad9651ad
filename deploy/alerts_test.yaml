# promtool test rules deploy/alerts_test.yaml
rule_files: [alerts.yaml]
evaluation_interval: 1m

tests:
  - name: a restart is no alert, but a gateway that stays away is
    interval: 1m
    input_series:
      - {series: 'up{instance="edge", job="streamgauge"}', values: 1 0 1 0x5}
      - {series: 'up{instance="other", job="node"}', values: 0x9}
    alert_rule_test:
      - {eval_time: 1m, alertname: StreamgaugeDown, exp_alerts: []}
      - eval_time: 5m
        alertname: StreamgaugeDown
        exp_alerts:
          - exp_labels: {instance: edge, severity: critical, job: streamgauge}
            exp_annotations: {summary: "edge cannot be scraped."}

  - name: Redis down is one alert, and the uplink down is not critical
    interval: 1m
    input_series:
      - {series: 'streamgauge_link_up{instance="edge", link="redis"}', values: 0x5}
      - {series: 'streamgauge_link_up{instance="edge", link="nats"}', values: 0x5}
      - {series: 'streamgauge_intake_held_back{instance="edge"}', values: 1x5}
    alert_rule_test:
      - eval_time: 2m
        alertname: StreamgaugeLinkDown
        exp_alerts:
          - exp_labels: {instance: edge, severity: critical, link: redis}
            exp_annotations: {summary: "edge takes no samples: redis is down."}
      - {eval_time: 2m, alertname: StreamgaugeIntakeHeldBack, exp_alerts: []}

  - name: a full Redis holds intake back, and one with no cap is never nearly full
    interval: 1m
    input_series:
      - {series: 'streamgauge_link_up{instance="edge", link="redis"}', values: 1x9}
      - {series: 'streamgauge_intake_held_back{instance="edge"}', values: 1x9}
      - {series: 'streamgauge_redis_used_bytes{instance="edge"}', values: 100x9}
      - {series: 'streamgauge_redis_max_bytes{instance="edge"}', values: 100x9}
      - {series: 'streamgauge_redis_used_bytes{instance="uncapped"}', values: 100x9}
      - {series: 'streamgauge_redis_max_bytes{instance="uncapped"}', values: 0x9}
    alert_rule_test:
      - eval_time: 2m
        alertname: StreamgaugeIntakeHeldBack
        exp_alerts:
          - exp_labels: {instance: edge, severity: critical}
            exp_annotations: {summary: "edge takes no samples: Redis is full or refuses them."}
      - eval_time: 6m
        alertname: StreamgaugeRedisNearlyFull
        exp_alerts:
          - exp_labels: {instance: edge, severity: warning}
            exp_annotations: {summary: "The Redis of edge is over 90 % full."}

  - name: an outage turns critical as the room runs out
    interval: 1m
    input_series:
      - {series: 'streamgauge_delivery_failing{instance="edge"}', values: 1x30}
      - {series: 'streamgauge_outage_room_seconds{instance="edge"}', values: 4800-60x30}
      - {series: 'streamgauge_backlog_age_seconds{instance="edge"}', values: 0+60x30}
    alert_rule_test:
      - {eval_time: 4m, alertname: StreamgaugeDeliveryFailing, exp_alerts: []}
      - eval_time: 6m
        alertname: StreamgaugeDeliveryFailing
        exp_alerts:
          - exp_labels: {instance: edge, severity: warning}
            exp_annotations: {summary: "Results from edge are not reaching the centre."}
      - {eval_time: 15m, alertname: StreamgaugeLittleRoom, exp_alerts: []}
      - eval_time: 25m
        alertname: StreamgaugeLittleRoom
        exp_alerts:
          - exp_labels: {instance: edge, severity: critical}
            exp_annotations: {summary: "edge has room for under an hour more of this outage."}
      - {eval_time: 30m, alertname: StreamgaugeBacklogOld, exp_alerts: []}

  - name: a backlog that stays on a working link
    interval: 1m
    input_series:
      - {series: 'streamgauge_delivery_failing{instance="edge"}', values: 0x30}
      - {series: 'streamgauge_backlog_age_seconds{instance="edge"}', values: 0+60x30}
      - {series: 'streamgauge_parked_jobs{instance="edge"}', values: 0 0 1}
    alert_rule_test:
      - {eval_time: 10m, alertname: StreamgaugeBacklogOld, exp_alerts: []}
      - eval_time: 25m
        alertname: StreamgaugeBacklogOld
        exp_alerts:
          - exp_labels: {instance: edge, severity: warning}
            exp_annotations: {summary: "The backlog of edge is not draining, though the uplink works."}
      - {eval_time: 1m, alertname: StreamgaugeResultsParked, exp_alerts: []}
      - eval_time: 2m
        alertname: StreamgaugeResultsParked
        exp_alerts:
          - exp_labels: {instance: edge, severity: warning}
            exp_annotations: {summary: "edge has parked results that cannot be sent."}

  - name: windows close late
    interval: 1m
    input_series:
      - {series: 'streamgauge_closing_delay_seconds_bucket{instance="edge", le="10"}', values: 0+50x20}
      - {series: 'streamgauge_closing_delay_seconds_bucket{instance="edge", le="30"}', values: 0+100x20}
      - {series: 'streamgauge_closing_delay_seconds_bucket{instance="edge", le="+Inf"}', values: 0+100x20}
      - {series: 'streamgauge_closing_delay_seconds_bucket{instance="well", le="10"}', values: 0+100x20}
      - {series: 'streamgauge_closing_delay_seconds_bucket{instance="well", le="30"}', values: 0+100x20}
      - {series: 'streamgauge_closing_delay_seconds_bucket{instance="well", le="+Inf"}', values: 0+100x20}
    alert_rule_test:
      - eval_time: 20m
        alertname: StreamgaugeClosingLate
        exp_alerts:
          - exp_labels: {instance: edge, severity: warning}
            exp_annotations: {summary: "Windows at edge close over 10 s late."}

  - name: no window closes at all
    interval: 1m
    input_series:
      - {series: 'streamgauge_overdue_window_age_seconds{instance="edge"}', values: 0+60x20}
      - {series: 'streamgauge_overdue_window_age_seconds{instance="well"}', values: 1x20}
    alert_rule_test:
      - eval_time: 20m
        alertname: StreamgaugeClosingLate
        exp_alerts:
          - exp_labels: {instance: edge, severity: warning}
            exp_annotations: {summary: "Windows at edge close over 10 s late."}

  - name: rejects and silence count as shares of the site
    interval: 1m
    input_series:
      - {series: 'streamgauge_samples_total{instance="edge", outcome="stored"}', values: 0+90x20}
      - {series: 'streamgauge_samples_total{instance="edge", outcome="rejected"}', values: 0+10x20}
      - {series: 'streamgauge_samples_total{instance="well", outcome="stored"}', values: 0+990x20}
      - {series: 'streamgauge_samples_total{instance="well", outcome="rejected"}', values: 0+10x20}
      - {series: 'streamgauge_streams{instance="edge", state="active"}', values: 4x20}
      - {series: 'streamgauge_streams{instance="edge", state="silent"}', values: 6x20}
      - {series: 'streamgauge_streams{instance="well", state="active"}', values: 94x20}
      - {series: 'streamgauge_streams{instance="well", state="silent"}', values: 6x20}
    alert_rule_test:
      - eval_time: 20m
        alertname: StreamgaugeManyRejects
        exp_alerts:
          - exp_labels: {instance: edge, severity: warning}
            exp_annotations: {summary: "edge rejects over 5 % of samples."}
      - eval_time: 6m
        alertname: StreamgaugeManySilent
        exp_alerts:
          - exp_labels: {instance: edge, severity: warning}
            exp_annotations: {summary: "Over half the streams at edge are silent."}

  - name: an emptied Redis is an alert for an hour, also if it was found at a start
    interval: 1m
    input_series:
      - {series: 'streamgauge_redis_emptied_total{instance="edge"}', values: 1x99 2x99}
      - {series: 'process_start_time_seconds{instance="edge"}', values: 0x199}
    alert_rule_test:
      - eval_time: 1m
        alertname: StreamgaugeRedisEmptied
        exp_alerts: &emptied
          - exp_labels: {instance: edge, severity: critical}
            exp_annotations: {summary: "The Redis of edge has lost its data."}
      - {eval_time: 90m, alertname: StreamgaugeRedisEmptied, exp_alerts: []}
      - {eval_time: 101m, alertname: StreamgaugeRedisEmptied, exp_alerts: *emptied}

  - name: a lost session is an alert for an hour
    interval: 1m
    input_series:
      - {series: 'streamgauge_mqtt_sessions_lost_total{instance="edge"}', values: 0x99 1x99}
      - {series: 'process_start_time_seconds{instance="edge"}', values: 0x199}
    alert_rule_test:
      - {eval_time: 90m, alertname: StreamgaugeSessionLost, exp_alerts: []}
      - eval_time: 101m
        alertname: StreamgaugeSessionLost
        exp_alerts:
          - exp_labels: {instance: edge, severity: critical}
            exp_annotations: {summary: "The broker of edge has lost its session, and the samples that it kept."}
      - {eval_time: 170m, alertname: StreamgaugeSessionLost, exp_alerts: []}

  - name: some cameras that are not measured are no alert, but all of them are, and so is a media server
    interval: 1m
    input_series:
      - {series: 'streamgauge_cameras{instance="edge", state="measured"}', values: 9x5 0x5}
      - {series: 'streamgauge_cameras{instance="edge", state="unmeasured"}', values: 1x5 10x5}
      - {series: 'streamgauge_media_server_up{instance="edge", server="mediamtx"}', values: 1x5 0x5}
    alert_rule_test:
      - {eval_time: 5m, alertname: StreamgaugeCamerasNotMeasured, exp_alerts: []}
      - {eval_time: 5m, alertname: StreamgaugeMediaServerDown, exp_alerts: []}
      - eval_time: 9m
        alertname: StreamgaugeCamerasNotMeasured
        exp_alerts:
          - exp_labels: {instance: edge, state: unmeasured, severity: critical}
            exp_annotations: {summary: "edge measures none of the cameras that it probes or polls."}
      - eval_time: 9m
        alertname: StreamgaugeMediaServerDown
        exp_alerts:
          - exp_labels: {instance: edge, server: mediamtx, severity: critical}
            exp_annotations: {summary: "edge cannot poll mediamtx."}

  - name: a problem that the gateway has waited for is an alert at once
    interval: 1m
    input_series:
      - {series: 'streamgauge_problems{instance="edge", check="streams"}', values: 0 1}
      - {series: 'streamgauge_problems{instance="edge", check="limits"}', values: 0 1}
      - {series: 'streamgauge_problems{instance="edge", check="rejects"}', values: 0 1}
      - {series: 'streamgauge_problems{instance="edge", check="certificates"}', values: 0 1}
      - {series: 'streamgauge_problems{instance="edge", check="uplink"}', values: 1 1}
    alert_rule_test:
      - {eval_time: 0m, alertname: StreamgaugeNothingMeasured, exp_alerts: []}
      - {eval_time: 0m, alertname: StreamgaugeSamplesDropped, exp_alerts: []}
      - {eval_time: 0m, alertname: StreamgaugeCertificateExpired, exp_alerts: []}
      - eval_time: 1m
        alertname: StreamgaugeNothingMeasured
        exp_alerts:
          - exp_labels: {instance: edge, check: streams, severity: critical}
            exp_annotations: {summary: "edge measures nothing: it has no stream, or all are silent."}
      - eval_time: 1m
        alertname: StreamgaugeSamplesDropped
        exp_alerts:
          - exp_labels: {instance: edge, check: limits, severity: critical}
            exp_annotations: {summary: "edge drops samples: see its limits."}
          - exp_labels: {instance: edge, check: rejects, severity: critical}
            exp_annotations: {summary: "edge drops samples: see its rejects."}
      - eval_time: 1m
        alertname: StreamgaugeCertificateExpired
        exp_alerts:
          - exp_labels: {instance: edge, check: certificates, severity: critical}
            exp_annotations: {summary: "A certificate of edge has expired."}

  - name: a certificate is a warning from 30 days ahead until it has expired
    interval: 1m
    input_series:
      - {series: 'streamgauge_certificate_expiry_timestamp_seconds{instance="edge", job="streamgauge", setting="mqtt-tls-cert"}', values: 2592030 2592030 60}
    alert_rule_test:
      - {eval_time: 0m, alertname: StreamgaugeCertificateExpiring, exp_alerts: []}
      - eval_time: 1m
        alertname: StreamgaugeCertificateExpiring
        exp_alerts:
          - exp_labels: {instance: edge, job: streamgauge, setting: mqtt-tls-cert, severity: warning}
            exp_annotations: {summary: "The mqtt-tls-cert of edge expires within 30 days."}
      - {eval_time: 2m, alertname: StreamgaugeCertificateExpiring, exp_alerts: []}
