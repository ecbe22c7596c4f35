-- Keys of jobs and nodes, and serials of events, all come from `counter`. A row of `parcels` is an EventBlock.
CREATE TABLE counter (number INTEGER NOT NULL, ballast BLOB);
INSERT INTO counter VALUES (0, NULL);
CREATE TABLE parcels (owner INTEGER NOT NULL, lane INTEGER NOT NULL, last INTEGER NOT NULL,
  first INTEGER NOT NULL, events BLOB NOT NULL, UNIQUE (owner, lane, last, first));
CREATE TABLE spools (node TEXT, spool_id TEXT, sequence INTEGER NOT NULL, seen_us INTEGER NOT NULL,
  PRIMARY KEY (node, spool_id)) WITHOUT ROWID;
CREATE TABLE nodes (key INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, agent_version TEXT NOT NULL,
  heard_us INTEGER NOT NULL, clock_offset_us INTEGER NOT NULL, silent INTEGER NOT NULL);
CREATE TABLE jobs (key INTEGER PRIMARY KEY, id TEXT NOT NULL, id_kind INTEGER NOT NULL, uid INTEGER NOT NULL,
  started_us INTEGER NOT NULL, ended_us INTEGER NOT NULL, ending INTEGER NOT NULL,
  closed_serial INTEGER NOT NULL, stale INTEGER NOT NULL, outline TEXT);
CREATE INDEX jobs_by_end ON jobs (ended_us);
CREATE TABLE job_names (name TEXT PRIMARY KEY, job INTEGER NOT NULL) WITHOUT ROWID;
CREATE INDEX job_names_by_job ON job_names (job);
CREATE TABLE reports (job INTEGER, revision INTEGER, attempt INTEGER NOT NULL, written_us INTEGER NOT NULL,
  brief_json TEXT NOT NULL, json TEXT NOT NULL, PRIMARY KEY (job, revision));
CREATE TABLE blames (job INTEGER, attempt INTEGER, node TEXT, device INTEGER,
  PRIMARY KEY (job, attempt, node, device)) WITHOUT ROWID;
CREATE INDEX blames_by_node ON blames (node, device);
-- A message's serial is never used again, since one may be replaced while it is being sent.
CREATE TABLE incidents (serial INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, resolved_us INTEGER NOT NULL,
  json TEXT NOT NULL);
CREATE INDEX incidents_by_resolution ON incidents (resolved_us);
CREATE TABLE silences (scope TEXT, name TEXT, until_us INTEGER NOT NULL, PRIMARY KEY (scope, name));
CREATE TABLE messages (serial INTEGER PRIMARY KEY AUTOINCREMENT, sink TEXT NOT NULL, incident TEXT NOT NULL,
  status TEXT NOT NULL, queued_us INTEGER NOT NULL, refusals INTEGER NOT NULL DEFAULT 0, json TEXT NOT NULL,
  UNIQUE (sink, incident, status));
CREATE INDEX messages_in_turn ON messages (sink, refusals, serial);
-- `node` is a node's key. A node's samples of one moment lie together, since they are written together.
CREATE TABLE link_changes (node INTEGER, device INTEGER, serial INTEGER, time_us INTEGER NOT NULL,
  up INTEGER NOT NULL, PRIMARY KEY (node, device, serial)) WITHOUT ROWID;
CREATE TABLE pfc_periods (node INTEGER, slot INTEGER, device INTEGER, period INTEGER NOT NULL,
  samples INTEGER NOT NULL, sum_ppm INTEGER NOT NULL, peak_ppm INTEGER NOT NULL,
  PRIMARY KEY (node, slot, device)) WITHOUT ROWID;
CREATE TABLE job_terms (job INTEGER PRIMARY KEY, terms TEXT NOT NULL);
