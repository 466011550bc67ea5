"""A test database that can be put back to its starting rows under a running backend."""

from urllib.parse import urlsplit

import psycopg
from psycopg import sql

TABLES = """
select n.nspname, c.relname from pg_class c join pg_namespace n on n.oid = c.relnamespace
where c.relkind = 'r' and n.nspname !~ '^pg_' and n.nspname <> 'information_schema' order by 1, 2
"""
SEQUENCES = """
select format('%I.%I', schemaname, sequencename), coalesce(last_value, start_value), last_value is not null
from pg_sequences
"""


def name_of(url: str) -> str:
    return urlsplit(url).path.lstrip("/")


def sibling(url: str, name: str) -> str:
    return urlsplit(url)._replace(path=f"/{name}").geturl()


def drop(url: str) -> None:
    with psycopg.connect(sibling(url, "postgres"), autocommit=True) as server:
        server.execute(sql.SQL("drop database if exists {} with (force)").format(sql.Identifier(name_of(url))))


def recreate(url: str, template: str = "template1") -> None:
    drop(url)
    with psycopg.connect(sibling(url, "postgres"), autocommit=True) as server:
        server.execute(sql.SQL("create database {} template {}").format(*map(sql.Identifier, (name_of(url), template))))


class StartingRows:
    """Putting rows back takes milliseconds and keeps the backend's connections; a new database does neither."""

    def __init__(self, url: str) -> None:
        self.connection = psycopg.connect(url, autocommit=True)
        self.tables = self.connection.execute(TABLES).fetchall()
        self.sequences = self.connection.execute(SEQUENCES).fetchall()
        self.rows = []
        for table in self.tables:
            with self.connection.cursor().copy(sql.SQL("copy {} to stdout").format(sql.Identifier(*table))) as copy:
                self.rows.append(b"".join(copy))

    def put_back(self) -> bool:
        """False where that cannot be done: the schema has changed, a row is locked, or the role is no superuser."""
        try:
            with self.connection.transaction(), self.connection.cursor() as cursor:
                if cursor.execute(TABLES).fetchall() != self.tables:
                    return False
                cursor.execute("set local session_replication_role = replica; set local lock_timeout = '2s'")
                for table, rows in zip(self.tables, self.rows, strict=True):
                    cursor.execute(sql.SQL("delete from only {}").format(sql.Identifier(*table)))
                    with cursor.copy(sql.SQL("copy {} from stdin").format(sql.Identifier(*table))) as copy:
                        copy.write(rows)
                cursor.executemany("select setval(%s, %s, %s)", self.sequences)
        except psycopg.Error:
            return False
        return True
