"""Loads a paged API into DuckDB with dlt. Prints the seconds until a query is answered, and its answer."""

import json
import sys
import time

import dlt
import duckdb
from dlt.sources.rest_api import rest_api_source

url, directory = sys.argv[1:]
endpoint = {
    "path": url,
    "data_selector": "data",
    "paginator": {"type": "page_number", "base_page": 1, "total_path": None},
}
start = time.perf_counter()
source = rest_api_source({"client": {"base_url": url}, "resources": [{"name": "readings", "endpoint": endpoint}]})
database = f"{directory}/bench.duckdb"
pipeline = dlt.pipeline("bench", directory, destination=dlt.destinations.duckdb(database), dataset_name="api")
pipeline.run(source)
[(count, total)] = duckdb.connect(database).sql("SELECT count(*), sum(id) FROM api.readings").fetchall()
print(json.dumps({"seconds": time.perf_counter() - start, "count": count, "sum": total}))
