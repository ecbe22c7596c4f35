"""Turns today's database back into an older format, for tests of the migrations."""
import sqlite3

# What undoes each migration after the first.
UNDO = {
    6: "DROP TABLE masking;",
    5: "DROP TABLE block_counts; DROP TABLE time_shifts;"
       "ALTER TABLE reports DROP brief_checksum; ALTER TABLE reports DROP checksum;",
    4: "CREATE TABLE old_blames AS SELECT * FROM blames; DROP VIEW blames; DROP VIEW weighed_failures;"
       "ALTER TABLE old_blames RENAME TO blames;"
       + "".join(f"DROP TABLE {table};" for table in ("attempts", "job_nodes", "failures", "wrong_verdicts",
                                                      "device_records", "service_periods", "actions", "breaker")),
    3: "DROP TABLE crashes;",
    2: "DROP INDEX jobs_by_run; UPDATE jobs SET outline = json_remove(outline, '$.failed_attempts');"
       + "".join(f"ALTER TABLE jobs DROP {column};" for column in ("name", "owner", "rendezvous", "run")),
}


def downgrade(cluster, version):
    """The aggregator must be stopped."""
    database = sqlite3.connect(cluster.state_dir / "faultd.db")
    database.executescript("".join(script for undone, script in UNDO.items() if undone > version)
                           + f"PRAGMA user_version = {version};")
    database.close()
