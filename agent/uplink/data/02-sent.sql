ALTER TABLE events ADD checksum INTEGER;
ALTER TABLE identity ADD acknowledged INTEGER NOT NULL DEFAULT 0;
ALTER TABLE identity ADD confirmed INTEGER NOT NULL DEFAULT 0;
UPDATE identity SET acknowledged = coalesce((SELECT min(sequence) - 1 FROM events), (SELECT seq FROM sqlite_sequence), 0);
UPDATE identity SET confirmed = acknowledged;

-- See sent.h. `is_open` marks the start of a process that has not exited.
CREATE TABLE sent (sequence INTEGER PRIMARY KEY, owner TEXT NOT NULL, subject TEXT UNIQUE, is_open INTEGER NOT NULL,
  worth INTEGER NOT NULL, kept_us INTEGER NOT NULL, time_us INTEGER NOT NULL, checksum INTEGER, event BLOB NOT NULL);
CREATE INDEX open_starts ON sent (owner) WHERE is_open;
-- A job, or '' for the node. `last` and `dropped` are the sequences of its latest event, and of the latest that is not
-- kept; `last_us` and `dropped_us` are the times of those. The other two say when it was acknowledged first and last.
CREATE TABLE owners (owner TEXT PRIMARY KEY, is_job INTEGER NOT NULL, first_us INTEGER NOT NULL,
  heard_us INTEGER NOT NULL, last INTEGER NOT NULL, last_us INTEGER NOT NULL, dropped INTEGER NOT NULL,
  dropped_us INTEGER NOT NULL) WITHOUT ROWID;
INSERT INTO owners SELECT '', 0, 0, 0, 0, 0, acknowledged, (acknowledged > 0) * strftime('%s', 'now') * 1000000
  FROM identity;
