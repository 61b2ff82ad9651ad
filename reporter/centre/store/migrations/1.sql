-- Times are epoch ms, and NEVER ends what goes on. Words in capitals that are not SQL's are spelt by the dialect.

CREATE TABLE state (
  id           TEXT PRIMARY KEY, -- tells this database from others
  clock        BIGINT NOT NULL, -- up to when the centre has listened, and stored what came
  earliest     BIGINT NOT NULL, -- the time of the first record
  windows_from BIGINT NOT NULL, -- results before this may have been deleted
  rollups_from BIGINT NOT NULL, -- and so may all else before this
  unreadable   BIGINT NOT NULL
);
INSERT INTO state VALUES ('', 0, NEVER, 0, 0, 0);

CREATE TABLE sites (
  site           TEXT PRIMARY KEY,
  removed        BIGINT NOT NULL DEFAULT 0,
  backfill_from  BIGINT NOT NULL DEFAULT 0, -- when its latest backlog began to come in
  backfill_until BIGINT NOT NULL DEFAULT 0, -- and when it counts as over, unless more comes
  beat_sent      BIGINT NOT NULL DEFAULT 0, -- the last heartbeat to arrive, by the site's clock
  beat_arrived   BIGINT NOT NULL DEFAULT 0, -- and by the stream's
  last_beat      BIGINT NOT NULL DEFAULT 0, -- the newest one, which gave what follows
  backlog        BIGINT NOT NULL DEFAULT 0,
  streams        BIGINT NOT NULL DEFAULT 0,
  silent_streams BIGINT NOT NULL DEFAULT 0,
  version        TEXT NOT NULL DEFAULT '',
  problems       TEXT NOT NULL DEFAULT ''   -- one a line
);

-- What comes under a former name is stored under the site's present one.
CREATE TABLE renames (former TEXT PRIMARY KEY, site TEXT NOT NULL, is_first BOOLEAN NOT NULL);

CREATE TABLE streams (
  id          SERIAL_KEY,
  site        TEXT NOT NULL,
  device_num  TEXT NOT NULL,
  channel_num TEXT NOT NULL,
  name        TEXT NOT NULL DEFAULT '',
  unit_id     TEXT NOT NULL DEFAULT '',
  labelled    BIGINT NOT NULL DEFAULT 0,
  UNIQUE (site, device_num, channel_num)
);

-- What a stream's results rarely change. One with a window_ms of 0 only says that an event named the unit.
CREATE TABLE series (
  id        SERIAL_KEY,
  stream    BIGINT NOT NULL,
  unit_id   TEXT NOT NULL,
  window_ms BIGINT NOT NULL,
  since     BIGINT NOT NULL,
  UNIQUE (stream, unit_id, window_ms)
);
CREATE INDEX series_of_unit ON series (unit_id) WHERE unit_id <> '';

-- These three tables are ordered by time first, so that a commit writes few pages.
CREATE TABLE results (
  window_start     BIGINT NOT NULL,
  stream           INTEGER NOT NULL,
  hash             INTEGER NOT NULL,
  series           INTEGER NOT NULL,
  windows          INTEGER NOT NULL, -- 1 for the first result of its window, else 0
  sample_count     INTEGER NOT NULL,
  degraded_count   INTEGER NOT NULL,
  severe_count     INTEGER NOT NULL,
  loss_sum         DOUBLE PRECISION NOT NULL,
  lost_rate_max    DOUBLE PRECISION NOT NULL,
  degraded_ms      DOUBLE PRECISION NOT NULL,
  measured_ms      DOUBLE PRECISION NOT NULL,
  lost_rate_min    DOUBLE PRECISION NOT NULL,
  lost_rate_p95    DOUBLE PRECISION NOT NULL,
  longest_run      BIGINT NOT NULL,
  restamped_count  BIGINT NOT NULL,
  lost_packets     BIGINT,
  received_packets BIGINT,
  extras           TEXT,
  PRIMARY KEY (window_start, stream, hash)
) CLUSTERED;
CREATE INDEX bad_results ON results (stream, window_start) WHERE degraded_count >= (sample_count + 9) / 10;

CREATE TABLE rollups (
  span           INTEGER NOT NULL, -- in minutes: 10, 60 or 1440
  start          BIGINT NOT NULL,
  series         INTEGER NOT NULL,
  newest         BIGINT NOT NULL, -- the start of its last window
  results        BIGINT NOT NULL,
  windows        BIGINT NOT NULL,
  sample_count   BIGINT NOT NULL,
  degraded_count BIGINT NOT NULL,
  severe_count   BIGINT NOT NULL,
  loss_sum       DOUBLE PRECISION NOT NULL,
  lost_rate_max  DOUBLE PRECISION NOT NULL,
  degraded_ms    DOUBLE PRECISION NOT NULL,
  measured_ms    DOUBLE PRECISION NOT NULL,
  PRIMARY KEY (span, start, series)
) OFTEN_UPDATED;

-- Which results have been counted. It is kept as long as the roll-ups that they are counted in.
CREATE TABLE counted (
  hour   BIGINT NOT NULL,
  stream INTEGER NOT NULL,
  marks  BYTES NOT NULL,
  PRIMARY KEY (hour, stream)
) OFTEN_UPDATED;

CREATE TABLE events (
  stream    BIGINT NOT NULL,
  at        BIGINT NOT NULL,
  type      TEXT NOT NULL,
  last_seen BIGINT NOT NULL,
  unit_id   TEXT NOT NULL,
  PRIMARY KEY (stream, at, type, last_seen)
) CLUSTERED;
CREATE INDEX retirements ON events (at) WHERE type = 'retired';

-- Unbroken runs of all a site's heartbeats, and of those that named a problem.
CREATE TABLE contact (
  site       TEXT NOT NULL,
  troubled   BOOLEAN NOT NULL,
  first_beat BIGINT NOT NULL,
  last_beat  BIGINT NOT NULL,
  problems   TEXT NOT NULL, -- those of the first
  PRIMARY KEY (site, troubled, first_beat)
) CLUSTERED;

-- When the centre did not listen: to one site, or with NULL to any.
CREATE TABLE downtime (site TEXT, started BIGINT NOT NULL, ended BIGINT NOT NULL);
CREATE INDEX downtime_by_end ON downtime (ended);

CREATE TABLE incidents (
  n         SERIAL_KEY,
  id        TEXT NOT NULL,
  kind      TEXT NOT NULL,
  site      TEXT NOT NULL,
  unit_id   TEXT NOT NULL,
  stream    BIGINT NOT NULL,  -- 0 for a unit or a site
  started   BIGINT NOT NULL,
  ended     BIGINT NOT NULL,
  shown     BOOLEAN NOT NULL, -- false for a silence that is too short, so far
  peak      DOUBLE PRECISION NOT NULL, -- -1 if there is none
  window_ms BIGINT NOT NULL,
  last_bad  BIGINT NOT NULL,  -- degraded: the end of its last bad window
  closes_at BIGINT NOT NULL,  -- and when those after it count as missing
  guessed   BOOLEAN NOT NULL, -- silent: no event has ended it
  parts     BIGINT NOT NULL,  -- unit: how many streams
  problems  TEXT NOT NULL,    -- site: one a line, or none if it is unheard
  part_of   TEXT NOT NULL,
  told      TEXT NOT NULL,    -- the last news of it: '', 'opened' or 'closed'
  told_as   TEXT NOT NULL,    -- its id then
  changed   BIGINT NOT NULL   -- when it last opened or closed here
);
CREATE INDEX incidents_by_end ON incidents (ended);
CREATE INDEX incidents_of_stream ON incidents (stream, kind, ended);
CREATE INDEX incidents_of_unit ON incidents (site, unit_id, started);
CREATE INDEX guessed_incidents ON incidents (stream) WHERE guessed;
CREATE INDEX untold_incidents ON incidents (changed) WHERE UNTOLD;

CREATE TABLE mutes (
  site        TEXT NOT NULL,
  unit_id     TEXT NOT NULL, -- these three are '' for any
  device_num  TEXT NOT NULL,
  channel_num TEXT NOT NULL,
  ends        BIGINT NOT NULL,
  PRIMARY KEY (site, unit_id, device_num, channel_num)
);

CREATE TABLE notices (n SERIAL_KEY, made BIGINT NOT NULL, body TEXT NOT NULL);

CREATE TABLE receivers (
  digest    TEXT PRIMARY KEY, -- of its URL, which may hold a secret
  delivered BIGINT NOT NULL,  -- the last notice that it has had
  leased    BIGINT NOT NULL,  -- until when one centre is sending to it
  failure   TEXT NOT NULL
);

CREATE TABLE unreadable (digest TEXT PRIMARY KEY, arrived BIGINT NOT NULL, cause TEXT NOT NULL, body BYTES NOT NULL);
CREATE INDEX unreadable_by_arrival ON unreadable (arrived);

-- The views are documented, and keep their columns.

CREATE VIEW quality_results AS
SELECT st.site, st.device_num, st.channel_num, st.name, se.unit_id, r.window_start, r.window_start + se.window_ms AS window_end,
  r.loss_sum / 1e6 / r.sample_count AS lost_rate, r.lost_rate_min, r.lost_rate_max, r.lost_rate_p95, r.sample_count, r.degraded_count,
  r.severe_count, r.longest_run AS longest_degraded_run, r.restamped_count, r.lost_packets, r.received_packets, r.extras
FROM results r JOIN series se ON se.id = r.series JOIN streams st ON st.id = r.stream;

CREATE VIEW quality_hours AS
SELECT st.site, st.device_num, st.channel_num, st.name, se.unit_id, r.start AS hour_start, r.loss_sum / 1e6 / r.sample_count AS lost_rate,
  r.lost_rate_max, r.sample_count, r.degraded_count, r.severe_count, r.degraded_ms / 1e3 AS degraded_seconds, r.measured_ms / 1e3 AS measured_seconds
FROM rollups r JOIN series se ON se.id = r.series JOIN streams st ON st.id = se.stream WHERE r.span = 60;

CREATE VIEW quality_incidents AS
SELECT i.id, i.kind, i.site, i.unit_id, st.device_num, st.channel_num, st.name, i.started, nullif(i.ended, NEVER) AS ended,
  nullif(i.peak, -1) AS lost_rate_max, nullif(i.part_of, '') AS part_of, i.problems
FROM incidents i LEFT JOIN streams st ON st.id = i.stream WHERE i.shown;

CREATE VIEW quality_sites AS
SELECT site,
  CASE
    WHEN removed > 0 THEN 'removed'
    WHEN last_beat = 0 THEN 'unknown'
    WHEN EXISTS (SELECT 1 FROM incidents i WHERE i.stream = 0 AND i.kind = 'site' AND i.ended = NEVER AND i.site = s.site AND i.problems = '') THEN 'down'
    WHEN problems <> '' THEN 'problem'
    ELSE 'up'
  END AS state,
  nullif(last_beat, 0) AS last_heartbeat, backlog, streams, silent_streams, version, problems
FROM sites s;
