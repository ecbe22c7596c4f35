"""What happens to the files of a daemon that is not running. Each function takes the path of a SQLite database."""
import contextlib
import os
import sqlite3


def beside(path, suffix):
    return path.with_name(path.name + suffix)


def cut_to_nothing(path, chance):
    os.truncate(path, 0)


def delete(path, chance):
    for suffix in "", "-wal", "-shm":
        beside(path, suffix).unlink(missing_ok=True)


def empty_folder(path, chance):
    for entry in path.parent.iterdir():
        entry.unlink()


def lose_log(path, chance):
    for suffix in "-wal", "-shm":
        beside(path, suffix).unlink(missing_ok=True)


def cut_log(path, chance):
    """Somewhere in the part that is in use."""
    log = beside(path, "-wal")
    os.truncate(log, chance.randrange(len(log.read_bytes().rstrip(b"\0")) + 1))


def overwrite_header(path, chance):
    lose_log(path, chance)
    with path.open("r+b") as file:
        file.write(chance.randbytes(100))


def changed(data, chance):
    at = chance.randrange(len(data) - 8)
    return data[:at] + bytes(byte ^ chance.randrange(1, 256) for byte in data[at:at + 8]) + data[at + 8:]


def change_value(path, chance, table, column, condition):
    """Eight bytes of one row."""
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        rows = database.execute(f"SELECT rowid, CAST({column} AS BLOB) FROM {table} WHERE {condition}").fetchall()
        if rows:
            row, data = chance.choice(rows)
            database.execute(f"UPDATE {table} SET {column} = ? WHERE rowid = ?", (changed(data, chance), row))


def evidence_of(job):
    return f"lane = 0 AND owner = (SELECT job FROM job_names WHERE name = '{job}')"


def has_report(path, job):
    with contextlib.closing(sqlite3.connect(path)) as database:
        return bool(database.execute("SELECT 1 FROM reports JOIN job_names USING (job) WHERE name = ?",
                                     (job,)).fetchone())
