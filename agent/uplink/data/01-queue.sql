CREATE TABLE identity (id TEXT NOT NULL);
INSERT INTO identity VALUES (lower(hex(randomblob(16))));
-- `worth` is a SpoolPriority.
CREATE TABLE events (sequence INTEGER PRIMARY KEY AUTOINCREMENT, worth INTEGER NOT NULL, event BLOB NOT NULL);
CREATE INDEX metrics ON events (sequence) WHERE worth = 0;
CREATE TABLE losses (job TEXT PRIMARY KEY, count INTEGER NOT NULL);
CREATE TABLE bookmarks (key TEXT PRIMARY KEY, value TEXT NOT NULL);
