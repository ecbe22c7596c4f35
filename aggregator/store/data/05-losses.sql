-- How many blocks of evidence each owner has, so that one which vanishes is missed.
CREATE TABLE block_counts (owner INTEGER PRIMARY KEY, count INTEGER NOT NULL);
INSERT INTO block_counts SELECT owner, count(*) FROM parcels WHERE lane = 0 GROUP BY owner;
-- NULL for the reports that are there already.
ALTER TABLE reports ADD brief_checksum INTEGER;
ALTER TABLE reports ADD checksum INTEGER;
-- See store_shift_events.
CREATE TABLE time_shifts (job INTEGER, node TEXT, serial INTEGER, shift_us INTEGER NOT NULL,
  PRIMARY KEY (job, node, serial)) WITHOUT ROWID;
