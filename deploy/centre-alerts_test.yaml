# promtool test rules deploy/centre-alerts_test.yaml
rule_files: [centre-alerts.yaml]
evaluation_interval: 1m

tests:
  - name: a centre that stays away, fails, lags or cannot read
    interval: 1m
    input_series:
      - {series: 'up{instance="a", job="streamgauge-centre"}', values: 1 0 1 0x9}
      - {series: 'streamgauge_centre_link_up{instance="b", link="database"}', values: 1 0x9}
      - {series: 'streamgauge_centre_link_up{instance="b", link="nats"}', values: 1x9}
      - {series: 'streamgauge_centre_lag_seconds{instance="b"}', values: 0+60x9}
      - {series: 'streamgauge_centre_messages_total{instance="b", outcome="unreadable"}', values: 0 0 0 1x6}
    alert_rule_test:
      - {eval_time: 1m, alertname: StreamgaugeCentreDown, exp_alerts: []}
      - {eval_time: 2m, alertname: StreamgaugeCentreUnreadable, exp_alerts: []}
      - {eval_time: 6m, alertname: StreamgaugeCentreBehind, exp_alerts: []}
      - eval_time: 5m
        alertname: StreamgaugeCentreDown
        exp_alerts: [{exp_labels: {instance: a, job: streamgauge-centre, severity: critical}, exp_annotations: {summary: "a cannot be scraped."}}]
      - eval_time: 3m
        alertname: StreamgaugeCentreNotStoring
        exp_alerts: [{exp_labels: {instance: b, link: database, severity: critical}, exp_annotations: {summary: "b stores nothing: its database fails."}}]
      - eval_time: 9m
        alertname: StreamgaugeCentreBehind
        exp_alerts: [{exp_labels: {instance: b, severity: warning}, exp_annotations: {summary: "b is behind, and notifies nobody."}}]
      - eval_time: 4m
        alertname: StreamgaugeCentreUnreadable
        exp_alerts: [{exp_labels: {instance: b, outcome: unreadable, severity: warning}, exp_annotations: {summary: "b has set messages aside."}}]

  - name: two centres raise each alert of a site or a receiver once
    interval: 1m
    input_series:
      - {series: 'streamgauge_open_incidents{instance="a", site="north", kind="site"}', values: 0 1x9}
      - {series: 'streamgauge_open_incidents{instance="b", site="north", kind="site"}', values: 0 1x9}
      - {series: 'streamgauge_open_incidents{instance="a", site="south", kind="degraded"}', values: 0 2x9}
      - {series: 'streamgauge_open_incidents{instance="b", site="south", kind="degraded"}', values: 0 2x9}
      - {series: 'streamgauge_centre_waiting_notifications{instance="a", receiver="1"}', values: 1x9}
      - {series: 'streamgauge_centre_waiting_notifications{instance="b", receiver="1"}', values: 1x9}
    alert_rule_test:
      - {eval_time: 0m, alertname: StreamgaugeSiteIncident, exp_alerts: []}
      - eval_time: 1m
        alertname: StreamgaugeSiteIncident
        exp_alerts: [{exp_labels: {site: north, severity: critical}, exp_annotations: {summary: "Site north is unheard, or has a problem."}}]
      - eval_time: 1m
        alertname: StreamgaugeCameraIncidents
        exp_alerts: [{exp_labels: {site: south, kind: degraded, severity: warning}, exp_annotations: {summary: "Site south has 2 open of the kind degraded."}}]
      - eval_time: 6m
        alertname: StreamgaugeNotificationsWait
        exp_alerts: [{exp_labels: {receiver: "1", severity: warning}, exp_annotations: {summary: "Receiver 1 takes no notifications."}}]

  - name: a certificate is a warning from 30 days ahead
    interval: 1m
    input_series:
      - {series: 'streamgauge_certificate_expiry_timestamp_seconds{instance="a", job="streamgauge-centre", setting="nats-tls-cert"}', values: 2592030x1}
    alert_rule_test:
      - {eval_time: 0m, alertname: StreamgaugeCentreCertificate, exp_alerts: []}
      - eval_time: 1m
        alertname: StreamgaugeCentreCertificate
        exp_alerts:
          - exp_labels: {instance: a, job: streamgauge-centre, setting: nats-tls-cert, severity: warning}
            exp_annotations: {summary: "The nats-tls-cert of a has expired, or will within 30 days."}
