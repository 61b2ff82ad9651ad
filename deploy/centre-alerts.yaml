# Prometheus alert rules for the centre, for a scrape job named streamgauge-centre. docs/centre.md says what to do about each.
# Centres that share a database give the same series of sites, so those are taken by site.
groups:
  - name: streamgauge-centre
    rules:
      - alert: StreamgaugeCentreDown
        expr: up{job="streamgauge-centre"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped."

      - alert: StreamgaugeCentreNotStoring
        expr: streamgauge_centre_link_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} stores nothing: its {{ $labels.link }} fails."

      - alert: StreamgaugeCentreBehind
        expr: streamgauge_centre_lag_seconds > 120
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is behind, and notifies nobody."

      - alert: StreamgaugeCentreUnreadable
        expr: increase(streamgauge_centre_messages_total{outcome="unreadable"}[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has set messages aside."

      - alert: StreamgaugeCentreCertificate
        expr: streamgauge_certificate_expiry_timestamp_seconds{job="streamgauge-centre"} - time() < 30 * 86400
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.setting }} of {{ $labels.instance }} has expired, or will within 30 days."

      - alert: StreamgaugeNotificationsWait
        expr: max by (receiver) (streamgauge_centre_waiting_notifications) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Receiver {{ $labels.receiver }} takes no notifications."

      # The centre has waited already, and has left out what is muted.
      - alert: StreamgaugeSiteIncident
        expr: max by (site) (streamgauge_open_incidents{kind="site"}) > 0
        labels: {severity: critical}
        annotations:
          summary: "Site {{ $labels.site }} is unheard, or has a problem."

      - alert: StreamgaugeCameraIncidents
        expr: max by (site, kind) (streamgauge_open_incidents{kind!="site"}) > 0
        labels: {severity: warning}
        annotations:
          summary: "Site {{ $labels.site }} has {{ $value }} open of the kind {{ $labels.kind }}."
