import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path


@contextmanager
def new_database(path: Path) -> Iterator[sqlite3.Connection]:
    path.unlink(missing_ok=True)
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("PRAGMA synchronous = OFF")
        yield database


def add_table(database: sqlite3.Connection, name: str, columns: str, rows: Iterable[Sequence[object]]) -> None:
    """`columns` is names joined by spaces. One ending in $ holds text, and `id` is the key, unlike `id#`."""

    def declare(column: str) -> str:
        kind = "TEXT" if column.endswith("$") else "INTEGER PRIMARY KEY" if column == "id" else "INTEGER"
        return f'"{column.rstrip("$#")}" {kind}'

    database.execute(f"CREATE TABLE {name} ({', '.join(map(declare, columns.split()))})")
    database.executemany(f"INSERT INTO {name} VALUES ({', '.join('?' for _ in columns.split())})", rows)
