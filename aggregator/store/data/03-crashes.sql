CREATE TABLE IF NOT EXISTS crashes (job INTEGER, attempt INTEGER, node TEXT, device INTEGER, kernel TEXT NOT NULL,
  ranks INTEGER NOT NULL, widespread INTEGER NOT NULL, time_us INTEGER NOT NULL, wall_us INTEGER NOT NULL,
  line TEXT NOT NULL, PRIMARY KEY (job, attempt, node, device)) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS crashes_by_card ON crashes (node, device, time_us);
CREATE INDEX IF NOT EXISTS crashes_by_kernel ON crashes (kernel, time_us);
-- Kills, hangs and lone crashes of a kernel used to count against a card. The first release's findings have no
-- blame, but their action tells it. A row stays if its attempt has no report.
WITH latest AS (SELECT job, attempt, max(revision), brief_json FROM reports
  WHERE job IN (SELECT job FROM blames) GROUP BY job, attempt)
DELETE FROM blames WHERE (job, attempt, node, device) IN (SELECT job, attempt, node, device
  FROM latest JOIN blames USING (job, attempt) WHERE CASE WHEN json_valid(brief_json) THEN NOT EXISTS (
    SELECT 1 FROM json_each(brief_json, '$.Verdict.findings') finding, json_each(finding.value, '$.devices') place
    WHERE place.value IN (node, node || ' device-' || CASE WHEN device < 0 THEN 'Unknown' ELSE device END)
    AND (json_extract(finding.value, '$.action') IN ('drain-node', 'check-network')
      OR json_extract(finding.value, '$.blame') IN ('device', 'network', 'node'))
    AND coalesce(json_extract(finding.value, '$.code'), '')
      NOT IN ('AISW_CANN_Runtime_032', 'FD_AICORE_EXCEPTION')) END);
