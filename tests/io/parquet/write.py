"""Writes the files beside it. It needs duckdb and pyarrow, which the tests do not."""

import uuid
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

HERE = Path(__file__).parent
IDS = [uuid.UUID(int=1), uuid.UUID("f47ac10b-58cc-4372-a567-0e02b2c3d479")]
ROWS = f"""
    from (values
        ('{IDS[0]}'::uuid, '{{"a":1}}'::json, interval '1 month 2 days 1.5 seconds', 1),
        ('{IDS[1]}'::uuid, '["é"]'::json, null, 2)
    ) t(id, payload, wait, size)
"""

duckdb.sql(f"copy ({ROWS}) to '{HERE}/duckdb.parquet'")
duckdb.sql(f"copy ({ROWS}) to '{HERE}/duckdb-field-ids.parquet' (field_ids 'auto')")
duckdb.sql(f"copy (select 1 id, 1::variant v) to '{HERE}/duckdb-variant.parquet'")
columns = {
    "id": pa.array([each.bytes for each in IDS], pa.uuid()),
    "payload": pa.array(['{"a":1}', '["é"]'], pa.json_()),
    "wait": pa.array([32 * 86_400_000 + 1500, None], pa.duration("ms")),
    "size": [1, 2],
}
pq.write_table(pa.table(columns), HERE / "pyarrow.parquet")
