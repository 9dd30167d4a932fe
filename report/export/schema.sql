-- The tables of `agentjail export --sqlite`. Times are RFC 3339 in UTC, which SQLite's functions read.

-- `severity` is that of the worst finding. `digest` is set if the run matched its seal.
CREATE TABLE IF NOT EXISTS runs (
  run TEXT PRIMARY KEY, started TEXT, duration_us INTEGER, state TEXT, status INTEGER, agent TEXT,
  command TEXT, workspace TEXT, labels TEXT, observed INTEGER, refused INTEGER, would_refuse INTEGER,
  alerts INTEGER, gaps INTEGER, input_tokens INTEGER, output_tokens INTEGER, bytes_sent INTEGER,
  user TEXT, machine TEXT, severity TEXT, digest TEXT
);
CREATE INDEX IF NOT EXISTS runs_by_start ON runs (started);
CREATE INDEX IF NOT EXISTS runs_by_user ON runs (user, started);
CREATE INDEX IF NOT EXISTS runs_by_severity ON runs (severity, started);

CREATE TABLE IF NOT EXISTS findings (
  run TEXT REFERENCES runs ON DELETE CASCADE, rank INTEGER, severity TEXT, kind TEXT, title TEXT,
  PRIMARY KEY (run, rank)
);

CREATE TABLE IF NOT EXISTS hosts (
  run TEXT REFERENCES runs ON DELETE CASCADE, host TEXT, connections INTEGER, refused INTEGER,
  would_refuse INTEGER, requests INTEGER, errors INTEGER, bytes_sent INTEGER, bytes_received INTEGER,
  latency_p50_us INTEGER, latency_p95_us INTEGER
);
CREATE INDEX IF NOT EXISTS hosts_by_run ON hosts (run);
CREATE INDEX IF NOT EXISTS hosts_by_host ON hosts (host);

-- `process` numbers a run's processes, since pids are reused.
CREATE TABLE IF NOT EXISTS processes (
  run TEXT REFERENCES runs ON DELETE CASCADE, process INTEGER, parent INTEGER, pid INTEGER, comm TEXT,
  path TEXT, argv TEXT, started TEXT, status INTEGER, tool_call TEXT,
  PRIMARY KEY (run, process)
);

CREATE TABLE IF NOT EXISTS tool_calls (
  run TEXT REFERENCES runs ON DELETE CASCADE, tool_call TEXT, time TEXT, name TEXT, command TEXT,
  arguments TEXT, process INTEGER
);
CREATE INDEX IF NOT EXISTS tool_calls_by_run ON tool_calls (run);

-- `fields` is the event as JSON. `host` is the real peer.
CREATE TABLE IF NOT EXISTS events (
  run TEXT REFERENCES runs ON DELETE CASCADE, event INTEGER, time TEXT, type TEXT, process INTEGER,
  comm TEXT, verdict TEXT, host TEXT, count INTEGER, severity TEXT, kind TEXT, fields TEXT,
  PRIMARY KEY (run, event)
);

CREATE VIEW IF NOT EXISTS refusals AS
  SELECT run, time, type, process, comm, verdict, severity, kind, host, count,
    json_extract(fields, '$.op') AS op, json_extract(fields, '$.path') AS path,
    json_extract(fields, '$.rule') AS rule
  FROM events WHERE verdict IN ('deny', 'would-deny');

CREATE VIEW IF NOT EXISTS requests AS
  SELECT run, time, process, comm, host, json_extract(fields, '$.id') AS exchange,
    json_extract(fields, '$.method') AS method, json_extract(fields, '$.path') AS path,
    json_extract(fields, '$.status') AS status, json_extract(fields, '$.request_bytes') AS request_bytes,
    json_extract(fields, '$.response_bytes') AS response_bytes,
    json_extract(fields, '$.duration_us') AS duration_us
  FROM events WHERE type = 'http';

CREATE VIEW IF NOT EXISTS model_calls AS
  SELECT run, time, process, host, json_extract(fields, '$.model') AS model,
    json_extract(fields, '$.input_tokens') AS input_tokens,
    json_extract(fields, '$.output_tokens') AS output_tokens,
    json_extract(fields, '$.cached_tokens') AS cached_tokens,
    json_extract(fields, '$.duration_us') AS duration_us, json_extract(fields, '$.error') AS error
  FROM events WHERE type = 'llm';
