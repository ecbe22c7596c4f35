-- The fleet's record, which outlasts the jobs. See attempts.h, failures.h, service.h and actions.h.
CREATE TABLE attempts (job INTEGER, attempt INTEGER, job_id TEXT NOT NULL, job_name TEXT NOT NULL,
  user TEXT NOT NULL, start_us INTEGER NOT NULL, end_us INTEGER NOT NULL, nodes INTEGER NOT NULL,
  npus INTEGER NOT NULL, fault_us INTEGER NOT NULL, detected_us INTEGER NOT NULL, blame TEXT NOT NULL,
  cause TEXT NOT NULL, PRIMARY KEY (job, attempt)) WITHOUT ROWID;
CREATE INDEX attempts_by_end ON attempts (end_us);
CREATE TABLE job_nodes (job INTEGER, node TEXT, PRIMARY KEY (job, node)) WITHOUT ROWID;
CREATE TABLE failures (job INTEGER, attempt INTEGER, node TEXT, device INTEGER, time_us INTEGER NOT NULL,
  recorded_us INTEGER NOT NULL, alarm_us INTEGER NOT NULL, log_writer TEXT NOT NULL, replayed INTEGER NOT NULL,
  failed INTEGER NOT NULL, kernel_crash INTEGER NOT NULL, verdict TEXT NOT NULL, blame TEXT NOT NULL,
  reason TEXT NOT NULL, code TEXT NOT NULL, summary TEXT NOT NULL, summary_zh TEXT NOT NULL,
  evidence TEXT NOT NULL, UNIQUE (job, attempt, node, device));
CREATE INDEX failures_by_device ON failures (node, device, time_us);
CREATE INDEX failures_by_time ON failures (time_us, reason, node);
CREATE TABLE wrong_verdicts (job INTEGER, attempt INTEGER, node TEXT, device INTEGER, time_us INTEGER NOT NULL,
  note TEXT NOT NULL, person TEXT NOT NULL, PRIMARY KEY (job, attempt, node, device)) WITHOUT ROWID;
CREATE TABLE device_records (node TEXT, device INTEGER, since_us INTEGER, retired_us INTEGER NOT NULL DEFAULT 0,
  serial TEXT NOT NULL DEFAULT '', released_us INTEGER NOT NULL DEFAULT 0, service INTEGER NOT NULL DEFAULT 0,
  service_since_us INTEGER NOT NULL DEFAULT 0, recheck_us INTEGER NOT NULL, fault_us INTEGER NOT NULL DEFAULT 0,
  evidence_us INTEGER NOT NULL DEFAULT 0, blame TEXT NOT NULL DEFAULT '', reason TEXT NOT NULL DEFAULT '',
  reason_zh TEXT NOT NULL DEFAULT '', repeat_offender INTEGER NOT NULL DEFAULT 0,
  PRIMARY KEY (node, device, since_us)) WITHOUT ROWID;
CREATE TABLE service_periods (node TEXT NOT NULL, device INTEGER NOT NULL, service INTEGER NOT NULL,
  from_us INTEGER NOT NULL, until_us INTEGER NOT NULL, reason TEXT NOT NULL, reason_zh TEXT NOT NULL,
  ended_by TEXT NOT NULL DEFAULT '');
CREATE INDEX service_periods_by_node ON service_periods (node, service, until_us);
CREATE TABLE actions (serial INTEGER PRIMARY KEY, is_open INTEGER NOT NULL, time_us INTEGER NOT NULL,
  updated_us INTEGER NOT NULL, scheduler TEXT NOT NULL, node TEXT NOT NULL, device INTEGER NOT NULL,
  devices INTEGER NOT NULL, is_whole_node INTEGER NOT NULL, kind INTEGER NOT NULL, outcome INTEGER NOT NULL,
  tries INTEGER NOT NULL, mark TEXT NOT NULL, fault_us INTEGER NOT NULL, reason TEXT NOT NULL,
  reason_zh TEXT NOT NULL, detail TEXT NOT NULL, detail_zh TEXT NOT NULL);
CREATE TABLE breaker (tripped_us INTEGER NOT NULL, reset_us INTEGER NOT NULL, reason TEXT NOT NULL,
  reason_zh TEXT NOT NULL, unauthenticated_until_us INTEGER NOT NULL);
INSERT INTO breaker VALUES (0, 0, '', '', 0);

-- It begins with what the stored reports say. An attempt that was replaced has no report, but its alerts.
CREATE TEMP TABLE old_reports AS SELECT job, attempt, max(revision) revision,
  json_extract(brief_json, '$.Verdict.findings') findings, json_extract(brief_json, '$.Verdict.nodes') nodes,
  json_extract(brief_json, '$.Verdict.attempts') attempts,
  time_us(json_extract(brief_json, '$.Verdict.impact.idle_since')) idle_us
  FROM reports WHERE json_valid(brief_json) GROUP BY job, attempt;
CREATE INDEX temp.old_reports_by_job ON old_reports (job, attempt);

CREATE TEMP TABLE old_alerts (job INTEGER, attempt INTEGER, serial INTEGER, json TEXT);
INSERT INTO old_alerts SELECT json_extract(json, '$.job_key'), json_extract(json, '$.attempt'), serial, json
  FROM incidents WHERE CASE WHEN json_valid(json) THEN json_extract(json, '$.reason') NOT IN ('slow', 'nan-loss')
    AND json_extract(json, '$.withdrawn') IS NOT 1 END;
CREATE INDEX temp.old_alerts_by_job ON old_alerts (job, attempt);

CREATE TEMP TABLE old_findings (job INTEGER, attempt INTEGER, json TEXT, blame TEXT);
INSERT INTO old_findings SELECT job, attempt, value, NULL FROM old_reports, json_each(findings)
  WHERE json_extract(value, '$.tentative') IS NOT 1 ORDER BY job, attempt, key;
INSERT INTO old_findings SELECT job, attempt, json, NULL FROM old_alerts
  WHERE (job, attempt) NOT IN (SELECT job, attempt FROM old_reports) ORDER BY serial;
CREATE INDEX temp.old_findings_by_job ON old_findings (job, attempt);
-- The first release's findings have no blame.
UPDATE old_findings SET blame = coalesce(json_extract(json, '$.blame'), CASE
  WHEN json_extract(json, '$.code') IN ('AISW_CANN_Runtime_032', 'FD_AICORE_EXCEPTION') THEN 'job'
  WHEN json_extract(json, '$.action') = 'fix-job' THEN 'job'
  WHEN json_extract(json, '$.action') = 'check-network' THEN 'network'
  WHEN json_extract(json, '$.action') != 'drain-node' THEN 'unknown'
  WHEN instr(json_extract(json, '$.devices'), ' device-') THEN 'device' ELSE 'node' END);

WITH latest AS (SELECT job, max(revision), attempts, json_array_length(nodes) nodes FROM old_reports GROUP BY job),
listed AS (SELECT job, json_extract(value, '$.attempt') attempt, json_extract(value, '$.state') state, nodes,
    json_extract(value, '$.ranks') ranks, jobs.id || CASE WHEN run = 1 THEN '~1' ELSE '' END job_id, name,
    CASE WHEN owner != '' THEN owner WHEN uid >= 0 THEN uid ELSE '' END user,
    coalesce(time_us(json_extract(value, '$.start')), started_us) start_us,
    coalesce(time_us(json_extract(value, '$.end')), started_us) end_us
  FROM latest JOIN jobs ON jobs.key = job, json_each(attempts)),
explained AS (SELECT l.*, idle_us, f.json, f.blame, time_us(json_extract(f.json, '$.since')) since_us,
    state IN ('healthy', 'cancelled') OR (f.json IS NULL AND r.job IS NOT NULL)
      OR json_extract(f.json, '$.reason') IS 'standing-alarm' ran_well
  FROM listed l LEFT JOIN old_reports r USING (job, attempt) LEFT JOIN old_findings f
    ON f.rowid = (SELECT min(rowid) FROM old_findings WHERE job = l.job AND attempt = l.attempt))
INSERT OR IGNORE INTO attempts SELECT job, attempt, job_id, name, user, start_us, max(start_us, end_us), nodes, ranks,
  CASE WHEN ran_well THEN 0 ELSE max(start_us,
    min(end_us, coalesce(idle_us, end_us), CASE WHEN since_us >= start_us THEN since_us ELSE end_us END)) END,
  coalesce((SELECT min(time_us(json_extract(a.json, '$.opened'))) FROM old_alerts a
    WHERE a.job = e.job AND a.attempt = e.attempt), 0),
  coalesce(blame, 'unknown'), coalesce(json_extract(json, '$.code'), json_extract(json, '$.reason'), 'unknown')
  FROM explained e;

INSERT OR IGNORE INTO job_nodes SELECT job, value FROM old_reports, json_each(nodes);
INSERT OR IGNORE INTO job_nodes SELECT job, node FROM blames;

-- Nothing says whose word these were, so they take no device out. Ending 4 is a replay.
INSERT OR IGNORE INTO failures SELECT b.job, b.attempt, b.node, CASE f.blame WHEN 'node' THEN -1 ELSE b.device END,
  coalesce(nullif(a.fault_us, 0), started_us), started_us, 0, '', ending = 4, coalesce(a.fault_us, 0) > 0, 0,
  coalesce(json_extract(f.json, '$.state'), json_extract(f.json, '$.verdict'), 'suspected'),
  coalesce(f.blame, CASE WHEN b.device < 0 THEN 'node' ELSE 'device' END),
  coalesce(json_extract(f.json, '$.reason'), ''), coalesce(json_extract(f.json, '$.code'), ''),
  coalesce(json_extract(f.json, '$.summary'), ''), coalesce(json_extract(f.json, '$.summary_zh'), ''),
  coalesce(json_extract(f.json, CASE json_type(f.json, '$.evidence') WHEN 'text' THEN '$.evidence'
    ELSE '$.evidence[0].text' END), '')
  FROM blames b JOIN jobs ON jobs.key = b.job LEFT JOIN attempts a ON a.job = b.job AND a.attempt = b.attempt
  LEFT JOIN old_findings f ON f.rowid = (SELECT min(o.rowid) FROM old_findings o, json_each(o.json, '$.devices')
    WHERE o.job = b.job AND o.attempt = b.attempt AND o.blame IN ('device', 'node', 'network')
    AND value IN (b.node, b.node || ' device-' || b.device));
INSERT INTO device_records (node, device, since_us, recheck_us) SELECT DISTINCT node, device, 0, 1 FROM failures;

DROP TABLE old_reports;
DROP TABLE old_alerts;
DROP TABLE old_findings;
DROP TABLE blames;

-- A mark does not cover what a running attempt shows after it.
-- Service 3 is maintenance. A switch that fails, or the agents' network, hits three nodes or more within two minutes.
CREATE VIEW weighed_failures AS SELECT f.*, w.note, CASE
  WHEN w.note IS NOT NULL THEN 'marked-wrong'
  WHEN EXISTS (SELECT 1 FROM service_periods p WHERE p.node = f.node AND p.service = 3
    AND p.until_us > f.time_us AND p.from_us <= f.time_us) THEN 'maintenance'
  WHEN (f.blame = 'network' OR f.reason = 'node-silent') AND (SELECT count(*) FROM (SELECT DISTINCT o.node
    FROM failures o WHERE o.time_us BETWEEN f.time_us - 120000000 AND f.time_us + 120000000
    AND o.reason = f.reason LIMIT 3)) = 3 THEN 'widespread'
  ELSE '' END excuse,
  NOT EXISTS (SELECT 1 FROM device_records r WHERE r.node = f.node AND r.device = f.device
    AND r.since_us > f.time_us) is_current
  FROM failures f LEFT JOIN wrong_verdicts w
    ON w.job = f.job AND w.attempt = f.attempt AND (f.job OR (w.node = f.node AND w.device = f.device))
    AND w.time_us >= max(f.time_us, f.alarm_us);
CREATE VIEW blames AS SELECT job, attempt, node, device FROM weighed_failures
  WHERE job AND blame IN ('device', 'node', 'network') AND excuse IN ('', 'widespread') AND is_current;
