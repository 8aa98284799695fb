"""Reads the test catalog with psycopg, SQLAlchemy and pandas, and prints what they return as JSON."""

import json
from datetime import date, datetime, timedelta
from decimal import Decimal
from uuid import UUID

import pandas
import psycopg
import sqlalchemy

TABLE = "stream_air_view_readings"
OTHER_VALUES = [
    *map(Decimal, ["0", "10000", "-0.00001", "120000.000340", "1E+30"]),
    2**100,
    -1,
    float("inf"),
    UUID(int=2**127 + 5),
    timedelta(days=-3, hours=5, microseconds=7),
    date.min,
    datetime.max,
    [Decimal("1.5"), None, Decimal("-22.25")],
    [b"", b"\\x"],
    [date(2024, 2, 29)],
]
output = {}

# The connection settings come from the PG* environment variables.
with psycopg.connect() as connection:
    for name, is_binary in [("text", False), ("binary", True)]:
        cursor = connection.execute(f"SELECT * FROM {TABLE} WHERE i32 > %s", [1], binary=is_binary)
        row = cursor.fetchone()
        output[name] = [repr(value) for value in row]

    # Each value is sent back as a parameter, in both formats, and must equal its column.
    values = {column.name: value for column, value in zip(cursor.description, row, strict=True)}
    for placeholder in ["%t", "%b"]:
        output[placeholder] = [
            name
            for name, value in values.items()
            if not isinstance(value, dict)
            and connection.execute(f"SELECT 1 FROM {TABLE} WHERE {name} = {placeholder}", [value]).fetchone()
        ]

    # Types and boundary values that no view column has must come back as they were sent.
    output["mismatches"] = [
        [repr(value), repr(result)]
        for value in OTHER_VALUES
        for sql, is_binary in [("SELECT %t", False), ("SELECT %b", True)]
        if (result := connection.execute(sql, [value], binary=is_binary).fetchone()[0]) != value
    ]

    with connection.cursor("server_side") as cursor:
        cursor.execute("SELECT * FROM range(%s)", [5])
        output["cursor"] = [cursor.fetchmany(3), cursor.fetchall()]

engine = sqlalchemy.create_engine("postgresql+psycopg://")
inspector = sqlalchemy.inspect(engine)
output["schemas"] = inspector.get_schema_names()
output["tables"] = sorted(inspector.get_table_names())
output["columns"] = [column["name"] for column in inspector.get_columns(TABLE)]
query = sqlalchemy.text("SELECT name, i64, utc FROM readings WHERE i32 > :minimum")
output["read_sql"] = pandas.read_sql(query, engine, params={"minimum": 1}).astype(str).values.tolist()
output["read_sql_string"] = pandas.read_sql("SELECT count(*) AS n FROM readings", engine).values.tolist()
output["read_sql_table"] = pandas.read_sql_table(TABLE, engine)["i32"].tolist()
print(json.dumps(output))
