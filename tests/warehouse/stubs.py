"""As much of BigQuery's and Athena's APIs as their drivers use, on loopback."""

import json
import re
import threading
import uuid
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import duckdb
import sqlalchemy
import sqlglot


@contextmanager
def serving(answer):
    """Yield the URL of a server whose replies are `answer(path, body)`: status, JSON."""

    class Handler(BaseHTTPRequestHandler):
        def reply(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "{}")
            status, content = answer(unquote(urlsplit(self.path).path), body)
            data = json.dumps(content).encode()
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)

        do_GET = do_POST = reply

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


class BigQuery:
    """Each project is a DuckDB database, and sqlglot translates the queries.

    `extras` adds to a table's description, and `jobs` holds each job as it was sent.
    """

    def __init__(self):
        self.duckdb = duckdb.connect()
        self.duckdb.execute("SET GLOBAL TimeZone = 'UTC'")
        self.extras, self.jobs, self.cancelled = {}, {}, []
        self.bytes_billed = 10**7

    def add(self, name, frame, **extras):
        project, dataset, table = name.split(".")
        self.duckdb.execute(f"ATTACH IF NOT EXISTS ':memory:' AS \"{project}\"")
        self.duckdb.execute(f'CREATE SCHEMA IF NOT EXISTS "{project}".{dataset}')
        self.duckdb.execute(f'CREATE TABLE "{project}".{dataset}."{table}" AS FROM frame')
        self.extras[name] = extras

    @contextmanager
    def engine(self, url, **client_options):
        from google.auth.credentials import AnonymousCredentials
        from google.cloud import bigquery

        with serving(self.answer) as endpoint:
            client = bigquery.Client(
                "billing",
                AnonymousCredentials(),
                client_options={"api_endpoint": endpoint},
                **client_options,
            )
            arguments = {"client": client, "prefer_bqstorage_client": False}
            yield sqlalchemy.create_engine(
                f"{url}?user_supplied_client=true", connect_args=arguments
            )

    def answer(self, path, body):
        project, *rest = path.partition("/projects/")[2].split("/")
        tables = [name.split(".") for name in self.extras if name.startswith(f"{project}.")]
        match rest:
            case ["datasets"]:
                references = [
                    {"projectId": project, "datasetId": d} for d in {t[1] for t in tables}
                ]
                return 200, {"datasets": [{"datasetReference": each} for each in references]}
            case ["datasets", dataset, "tables"]:
                return 200, {"tables": [self._table(*t) for t in tables if t[1] == dataset]}
            case ["datasets", dataset, "tables", table]:
                return 200, self._table(project, dataset, table)
            case ["jobs"]:
                return 200, self._start(body)
            case ["jobs", job]:
                return 200, self.jobs[job]
            case ["jobs", job, "cancel"]:
                self.cancelled.append(job)
                self._end(self.jobs[job], "stopped", "Job execution was cancelled")
                return 200, {"job": self.jobs[job]}
            case ["queries", job]:
                return 200, self.jobs[job].get("results", {"jobComplete": False})
        return 404, {"error": {"message": f"Not found: {path}"}}

    def _table(self, project, dataset, table):
        described = self.duckdb.cursor().sql(f'FROM "{project}".{dataset}."{table}"')
        return {
            "tableReference": {"projectId": project, "datasetId": dataset, "tableId": table},
            "type": "TABLE",
            "schema": _bigquery_schema(described),
            **self.extras[f"{project}.{dataset}.{table}"],
        }

    def _start(self, job):
        self.jobs[job["jobReference"]["jobId"]] = job
        query = job["configuration"]["query"]
        job["status"] = {"state": "RUNNING"}
        if "never_ends" in query["query"]:
            return job
        if self.bytes_billed > int(query["maximumBytesBilled"]):
            return self._end(
                job, "bytesBilledLimitExceeded", "Query exceeded limit for bytes billed"
            )
        try:
            tree = sqlglot.parse_one(query["query"], "bigquery")
            self._check_partition_filter(tree)
            rows = self.duckdb.cursor().sql(_for_duckdb(tree))
            cells = [[{"v": None if v is None else str(v)} for v in row] for row in rows.fetchall()]
        except (duckdb.Error, ValueError) as error:
            return self._end(job, "invalidQuery", str(error))
        job["status"] = {"state": "DONE"}
        job["results"] = {
            "jobReference": job["jobReference"],
            "jobComplete": True,
            "schema": _bigquery_schema(rows, named=False),
            "totalRows": str(len(cells)),
            "rows": [{"f": row} for row in cells],
        }
        return job

    def _end(self, job, reason, message):
        error = {"reason": reason, "message": message}
        job["status"] = {"state": "DONE", "errorResult": error, "errors": [error]}
        job["results"] = {"jobReference": job["jobReference"], "jobComplete": True}
        return job

    def _check_partition_filter(self, tree):
        name = ".".join(part.name for part in tree.find(sqlglot.exp.Table).parts)
        if self.extras[name].get("requirePartitionFilter"):
            column = self.extras[name]["timePartitioning"]["field"]
            if not any(bound.this.name == column for bound in tree.find_all(sqlglot.exp.GTE)):
                raise ValueError(
                    f"Cannot query over table '{name}' without a filter over column(s) "
                    f"'{column}' that can be used for partition elimination"
                )


def _for_duckdb(tree):
    """With the three things that sqlglot leaves as BigQuery writes them."""
    for safe in list(tree.find_all(sqlglot.exp.SafeFunc)):
        safe.replace(sqlglot.exp.Anonymous(this="TRY", expressions=[safe.this]))
    sql = tree.sql("duckdb")
    return sql.replace("'ISOWEEK'", "'WEEK'").replace("CURRENT_DATETIME()", "localtimestamp")


def _bigquery_schema(rows, named=True):
    types = {"timestamp": "DATETIME", "timestamp with time zone": "TIMESTAMP", "date": "DATE"}
    types |= {"varchar": "STRING", "double": "FLOAT", "struct": "RECORD"}
    fields = []
    for number, (name, kind) in enumerate(zip(rows.columns, rows.types, strict=True)):
        field = {"name": name if named else f"f{number}_", "type": types.get(kind.id, "INTEGER")}
        if kind.id == "struct":
            field["fields"] = [{"name": child, "type": "STRING"} for child, _ in kind.children]
        fields.append(field)
    return {"fields": fields}


class Athena:
    """Trino runs the queries. Tables are described as Glue does, with no zone on a timestamp."""

    def __init__(self, trino_url):
        self.trino = sqlalchemy.make_url(trino_url)
        self.queries = {}

    @contextmanager
    def url(self, catalog, schema):
        with serving(self.answer) as endpoint:
            yield (
                f"awsathena://dummy:dummy@athena.us-east-1.amazonaws.com/{schema}"
                f"?catalog_name={catalog}&endpoint_url={endpoint}&s3_staging_dir=s3://none/"
                "&poll_interval=0.02&glue_metadata_fallback=false&result_fetcher=GetQueryResults"
            )

    def answer(self, path, body):
        match path.strip("/").split("/"):
            case ["workgroups", name]:
                version = {"EffectiveEngineVersion": "Athena engine version 3"}
                return 200, {
                    "WorkGroup": {"Name": name, "Configuration": {"EngineVersion": version}}
                }
            case ["data-catalogs", catalog, "databases"]:
                return 200, {"DatabaseList": self._names(f"SHOW SCHEMAS FROM {catalog}")}
            case ["data-catalogs", catalog, "databases", schema, "tables"]:
                return 200, {
                    "TableMetadataList": self._names(f"SHOW TABLES FROM {catalog}.{schema}")
                }
            case ["data-catalogs", catalog, "databases", schema, "tables", table]:
                return 200, {"TableMetadata": self._table(catalog, schema, table)}
            case ["query-executions"]:
                return 200, {"QueryExecutionId": self._start(body)}
            case ["query-executions", key]:
                query = self.queries[key]
                execution = {
                    "QueryExecutionId": key,
                    "Query": query["sql"],
                    "Status": query["status"],
                }
                return 200, {"QueryExecution": execution}
            case ["query-executions", key, "stop"]:
                self.queries[key]["cursor"].cancel()
                return 200, {}
            case ["query-executions", key, "results"]:
                return 200, {"ResultSet": self._results(self.queries[key])}
        return 404, {"Message": f"Not found: {path}"}

    def _cursor(self, catalog=None, schema=None):
        import trino

        address = {"host": self.trino.host, "port": self.trino.port, "user": "athena"}
        return trino.dbapi.connect(**address, catalog=catalog, schema=schema).cursor()

    def _names(self, sql):
        rows = self._cursor().execute(sql).fetchall()
        return [{"Name": name} for (name,) in rows if name != "information_schema"]

    def _table(self, catalog, schema, name):
        table = {"Name": name, "Columns": [], "PartitionKeys": []}
        columns = self._cursor(catalog, schema).execute(f'SHOW COLUMNS FROM "{name}"').fetchall()
        for column, kind, extra, _ in columns:
            listed = table["PartitionKeys" if extra == "partition key" else "Columns"]
            listed.append({"Name": column, "Type": kind.partition("(")[0]})
        return table

    def _start(self, body):
        context, key = body["QueryExecutionContext"], str(uuid.uuid4())
        cursor = self._cursor(context["Catalog"], context["Database"])
        query = {"sql": body["QueryString"], "cursor": cursor, "status": {"State": "RUNNING"}}

        def run():
            try:
                query["rows"] = cursor.execute(query["sql"]).fetchall()
                query["status"] = {"State": "SUCCEEDED"}
            except Exception as error:
                query["status"] = {"State": "FAILED", "StateChangeReason": str(error)}

        self.queries[key] = query
        threading.Thread(target=run, daemon=True).start()
        return key

    def _results(self, query):
        details = {"Precision": 0, "Scale": 0, "Nullable": "UNKNOWN"}
        columns = [
            {"Name": name, "Type": re.sub(r"\(.*\)", "", kind), **details}
            for name, kind, *_ in query["cursor"].description
        ]
        rows = [[column["Name"] for column in columns], *query["rows"]]
        data = [[{} if v is None else {"VarCharValue": str(v)} for v in row] for row in rows]
        return {
            "Rows": [{"Data": row} for row in data],
            "ResultSetMetadata": {"ColumnInfo": columns},
        }
