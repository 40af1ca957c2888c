BEGIN TRANSACTION;
CREATE TABLE delegations (
	id                INTEGER PRIMARY KEY AUTOINCREMENT,
	tool              TEXT,
	backend           TEXT,
	model             TEXT,
	task              TEXT,
	started_at        TEXT,
	ended_at          TEXT,
	duration_seconds  REAL,
	iterations        INTEGER,
	success           INTEGER,
	result_preview    TEXT,
	prompt_tokens     INTEGER,
	completion_tokens INTEGER,
	total_tokens      INTEGER,
	cost_usd          REAL,
	cached_tokens     INTEGER,
	session_key       INTEGER,
	session_id        TEXT,
	status            TEXT,
	owner             TEXT,
	error             TEXT,
	host              INTEGER,
	role              TEXT,
	metadata          TEXT,
	question          TEXT,
	sealed            INTEGER NOT NULL DEFAULT 0,
	has_events        INTEGER,
	transcript        TEXT
, project_dir    TEXT, verify_verdict TEXT, staged_files   INTEGER, applied_by     INTEGER, tries_json     TEXT, kept_try       INTEGER);
INSERT INTO "delegations" VALUES(1,'run','default','small','echo new > edited; rm removed; echo finished','2026-12-31T02:06:58.434Z','2026-12-31T02:07:03.824Z',5.39,4,1,'finished',400,40,440,NULL,0,1,'kept','completed',NULL,NULL,9646,NULL,NULL,NULL,1,NULL,NULL,'/PROJECT','passed',2,1,'[{"try":1,"backend":"default","model":"small","ending":"success","verdict":"passed","repairs":0,"turns":2,"usage":{"prompt_tokens":200,"cached_tokens":0,"completion_tokens":20,"total_tokens":220},"cost_usd":null,"kept":true},{"try":2,"backend":"default","model":"small","ending":"overtaken","repairs":0,"turns":2,"usage":{"prompt_tokens":200,"cached_tokens":0,"completion_tokens":20,"total_tokens":220},"cost_usd":null}]',1);
INSERT INTO "delegations" VALUES(2,'follow_up','default','small','echo made > added; echo followed','2026-12-31T02:07:03.839Z','2026-12-31T02:07:04.791Z',0.952,2,1,'followed',200,20,220,NULL,0,1,'kept','completed',NULL,NULL,9646,NULL,NULL,NULL,1,NULL,NULL,'/PROJECT','passed',1,NULL,NULL,NULL);
CREATE TABLE events (
	delegation_id INTEGER NOT NULL,
	seq           INTEGER NOT NULL,
	ts            TEXT NOT NULL,
	type          TEXT NOT NULL,
	data          TEXT NOT NULL,
	message       TEXT,
	PRIMARY KEY (delegation_id, seq)
);
INSERT INTO "events" VALUES(1,1,'2026-12-31T02:06:58.434Z','run_started','{"prompt":"echo new > edited; rm removed; echo finished"}',NULL);
INSERT INTO "events" VALUES(1,2,'2026-12-31T02:06:58.439Z','status_changed','{"status":"running"}',NULL);
INSERT INTO "events" VALUES(1,3,'2026-12-31T02:06:58.440Z','status_changed','{"status":"running","try":1,"try_state":{"try":1,"backend":"default","model":"small","repairs":0,"turns":0,"cost_usd":null}}',NULL);
INSERT INTO "events" VALUES(1,4,'2026-12-31T02:06:58.448Z','status_changed','{"status":"running","try":2,"try_state":{"try":2,"backend":"default","model":"small","repairs":0,"turns":0,"cost_usd":null}}',NULL);
INSERT INTO "events" VALUES(1,5,'2026-12-31T02:07:03.147Z','status_changed','{"status":"running","try":2}','{"role":"system","content":"You are a coding agent with access to a project''s files through your tools. Begin with a tool call: never guess or ask for a file, but read it. Paths are relative to the working directory.\nEnd with a brief, self-contained report that names the files and lines it rests on. It is all that the caller sees.\nYou are in a Linux sandbox. The working directory is /PROJECT. Secret files are hidden.\nYou can change its files. Your changes stay private until the caller reviews and applies them; changes to .git, CI and editor settings are never applied.\nThere is no network.\n\nWhen you have answered, your changes are checked with this command, which must pass: grep -qx new edited\nYou may add tests. Do not delete, skip or weaken a test to make it pass.\nBefore any change, the check fails with exit code 1:\n[exit code 1]"}');
INSERT INTO "events" VALUES(1,6,'2026-12-31T02:07:03.148Z','status_changed','{"status":"running","try":2}','{"role":"user","content":"echo new > edited; rm removed; echo finished"}');
INSERT INTO "events" VALUES(1,7,'2026-12-31T02:07:03.148Z','status_changed','{"status":"running","try":1}','{"role":"system","content":"You are a coding agent with access to a project''s files through your tools. Begin with a tool call: never guess or ask for a file, but read it. Paths are relative to the working directory.\nEnd with a brief, self-contained report that names the files and lines it rests on. It is all that the caller sees.\nYou are in a Linux sandbox. The working directory is /PROJECT. Secret files are hidden.\nYou can change its files. Your changes stay private until the caller reviews and applies them; changes to .git, CI and editor settings are never applied.\nThere is no network.\n\nWhen you have answered, your changes are checked with this command, which must pass: grep -qx new edited\nYou may add tests. Do not delete, skip or weaken a test to make it pass.\nBefore any change, the check fails with exit code 1:\n[exit code 1]"}');
INSERT INTO "events" VALUES(1,8,'2026-12-31T02:07:03.149Z','status_changed','{"status":"running","try":1}','{"role":"user","content":"echo new > edited; rm removed; echo finished"}');
INSERT INTO "events" VALUES(1,9,'2026-12-31T02:07:03.157Z','agent_message','{"try":1}','{"role":"assistant","content":"","tool_calls":[{"id":"call_2","type":"function","function":{"name":"run_bash","arguments":"{\"command\":\"[ -e /paddock-test-image ] || exit 99\\necho new > edited; rm removed; echo finished\"}"}}]}');
INSERT INTO "events" VALUES(1,10,'2026-12-31T02:07:03.157Z','command_started','{"call_id":"call_2","name":"run_bash","arguments":"{\"command\":\"[ -e /paddock-test-image ] || exit 99\\necho new > edited; rm removed; echo finished\"}","command":"[ -e /paddock-test-image ] || exit 99\necho new > edited; rm removed; echo finished","try":1}',NULL);
INSERT INTO "events" VALUES(1,11,'2026-12-31T02:07:03.158Z','agent_message','{"try":2}','{"role":"assistant","content":"","tool_calls":[{"id":"call_2","type":"function","function":{"name":"run_bash","arguments":"{\"command\":\"[ -e /paddock-test-image ] || exit 99\\necho new > edited; rm removed; echo finished\"}"}}]}');
INSERT INTO "events" VALUES(1,12,'2026-12-31T02:07:03.162Z','command_started','{"call_id":"call_2","name":"run_bash","arguments":"{\"command\":\"[ -e /paddock-test-image ] || exit 99\\necho new > edited; rm removed; echo finished\"}","command":"[ -e /paddock-test-image ] || exit 99\necho new > edited; rm removed; echo finished","try":2}',NULL);
INSERT INTO "events" VALUES(1,13,'2026-12-31T02:07:03.180Z','command_finished','{"call_id":"call_2","name":"run_bash","arguments":"{\"command\":\"[ -e /paddock-test-image ] || exit 99\\necho new > edited; rm removed; echo finished\"}","command":"[ -e /paddock-test-image ] || exit 99\necho new > edited; rm removed; echo finished","output":"finished\n","exit_code":0,"ms":22,"try":1}','{"role":"tool","content":"finished\n","tool_call_id":"call_2"}');
INSERT INTO "events" VALUES(1,14,'2026-12-31T02:07:03.182Z','command_finished','{"call_id":"call_2","name":"run_bash","arguments":"{\"command\":\"[ -e /paddock-test-image ] || exit 99\\necho new > edited; rm removed; echo finished\"}","command":"[ -e /paddock-test-image ] || exit 99\necho new > edited; rm removed; echo finished","output":"finished\n","exit_code":0,"ms":19,"try":2}','{"role":"tool","content":"finished\n","tool_call_id":"call_2"}');
INSERT INTO "events" VALUES(1,15,'2026-12-31T02:07:03.189Z','agent_message','{"text":"finished","try":2}','{"role":"assistant","content":"finished\n"}');
INSERT INTO "events" VALUES(1,16,'2026-12-31T02:07:03.191Z','agent_message','{"text":"finished","try":1}','{"role":"assistant","content":"finished\n"}');
INSERT INTO "events" VALUES(1,17,'2026-12-31T02:07:03.778Z','status_changed','{"status":"running","try":1,"try_state":{"try":1,"backend":"default","model":"small","ending":"success","verdict":"passed","repairs":0,"turns":2,"usage":{"prompt_tokens":200,"cached_tokens":0,"completion_tokens":20,"total_tokens":220},"cost_usd":null}}',NULL);
INSERT INTO "events" VALUES(1,18,'2026-12-31T02:07:03.822Z','status_changed','{"status":"running","try":2,"try_state":{"try":2,"backend":"default","model":"small","ending":"overtaken","repairs":0,"turns":2,"usage":{"prompt_tokens":200,"cached_tokens":0,"completion_tokens":20,"total_tokens":220},"cost_usd":null}}',NULL);
INSERT INTO "events" VALUES(1,19,'2026-12-31T02:07:03.823Z','file_changed','{"path":"edited","change":"M"}',NULL);
INSERT INTO "events" VALUES(1,20,'2026-12-31T02:07:03.824Z','file_changed','{"path":"removed","change":"D"}',NULL);
INSERT INTO "events" VALUES(1,21,'2026-12-31T02:07:03.824Z','run_completed','{"tries":[{"try":1,"backend":"default","model":"small","ending":"success","verdict":"passed","repairs":0,"turns":2,"usage":{"prompt_tokens":200,"cached_tokens":0,"completion_tokens":20,"total_tokens":220},"cost_usd":null,"kept":true},{"try":2,"backend":"default","model":"small","ending":"overtaken","repairs":0,"turns":2,"usage":{"prompt_tokens":200,"cached_tokens":0,"completion_tokens":20,"total_tokens":220},"cost_usd":null}],"changes":{"revision":"7c1d1e550bbf","files":2,"withheld":0,"summary":"2 files changed, +1 -2, uncommitted work discarded in 1 file\n D removed (check: discards uncommitted work)\n M edited","flags":[{"path":"removed","flag":"discards uncommitted work"}],"diff":"diff --git a/edited b/edited\n--- a/edited\n+++ b/edited\n@@ -1,1 +1,1 @@\n-old\n+new\ndiff --git a/removed b/removed\ndeleted file mode 100644\n--- a/removed\n+++ /dev/null\n@@ -1,1 +0,0 @@\n-only copy\n"},"verify":{"command":"grep -qx new edited","exitCode":0,"output":"","verdict":"passed","before":{"exitCode":1}},"final_response":"finished","usage":{"prompt_tokens":400,"cached_tokens":0,"completion_tokens":40,"total_tokens":440}}',NULL);
INSERT INTO "events" VALUES(2,1,'2026-12-31T02:07:03.839Z','run_started','{"prompt":"echo made > added; echo followed"}',NULL);
INSERT INTO "events" VALUES(2,2,'2026-12-31T02:07:03.840Z','status_changed','{"status":"running"}',NULL);
INSERT INTO "events" VALUES(2,3,'2026-12-31T02:07:04.221Z','status_changed','{"status":"running"}','{"role":"user","content":"echo made > added; echo followed"}');
INSERT INTO "events" VALUES(2,4,'2026-12-31T02:07:04.224Z','agent_message','{}','{"role":"assistant","content":"","tool_calls":[{"id":"call_6","type":"function","function":{"name":"run_bash","arguments":"{\"command\":\"[ -e /paddock-test-image ] || exit 99\\necho made > added; echo followed\"}"}}]}');
INSERT INTO "events" VALUES(2,5,'2026-12-31T02:07:04.224Z','command_started','{"call_id":"call_6","name":"run_bash","arguments":"{\"command\":\"[ -e /paddock-test-image ] || exit 99\\necho made > added; echo followed\"}","command":"[ -e /paddock-test-image ] || exit 99\necho made > added; echo followed"}',NULL);
INSERT INTO "events" VALUES(2,6,'2026-12-31T02:07:04.233Z','command_finished','{"call_id":"call_6","name":"run_bash","arguments":"{\"command\":\"[ -e /paddock-test-image ] || exit 99\\necho made > added; echo followed\"}","command":"[ -e /paddock-test-image ] || exit 99\necho made > added; echo followed","output":"followed\n","exit_code":0,"ms":9}','{"role":"tool","content":"followed\n","tool_call_id":"call_6"}');
INSERT INTO "events" VALUES(2,7,'2026-12-31T02:07:04.235Z','agent_message','{"text":"followed"}','{"role":"assistant","content":"followed\n"}');
INSERT INTO "events" VALUES(2,8,'2026-12-31T02:07:04.791Z','file_changed','{"path":"added","change":"??"}',NULL);
INSERT INTO "events" VALUES(2,9,'2026-12-31T02:07:04.791Z','run_completed','{"changes":{"revision":"ec136d4513b1","files":1,"withheld":0,"summary":"1 file changed, +1 -0\n?? added","diff":"diff --git a/added b/added\nnew file mode 100644\n--- /dev/null\n+++ b/added\n@@ -0,0 +1,1 @@\n+made\n"},"verify":{"command":"grep -qx new edited","exitCode":0,"output":"","verdict":"passed","before":{"exitCode":0}},"final_response":"followed","usage":{"prompt_tokens":200,"cached_tokens":0,"completion_tokens":20,"total_tokens":220}}',NULL);
CREATE TABLE inbox (
	id            INTEGER PRIMARY KEY AUTOINCREMENT,
	session_key   INTEGER,
	delegation_id INTEGER NOT NULL,
	kind          TEXT NOT NULL,
	question      TEXT NOT NULL,
	text          TEXT NOT NULL
);
CREATE TABLE sessions (
	key        INTEGER PRIMARY KEY AUTOINCREMENT,
	id         TEXT NOT NULL,
	settings   TEXT NOT NULL,
	created_at TEXT NOT NULL,
	last_delegation INTEGER
);
INSERT INTO "sessions" VALUES(1,'kept','{"dir":"/PROJECT","mode":"staged","agent":"builtin","backend":"default","model":"small","layer":"2f249026-1a8a-4b7b-b584-a18a195ff61a","verify":"grep -qx new edited","tools":null,"active_tools":["read_file","list_dir","find_files","grep","run_bash","write_file","edit_file","ask_caller"]}','2026-12-31T02:06:58.420Z',2);
CREATE INDEX sessions_by_use ON sessions (last_delegation);
CREATE UNIQUE INDEX sessions_by_id ON sessions (id);
CREATE INDEX delegations_by_session ON delegations (session_key) WHERE session_key IS NOT NULL;
CREATE INDEX delegations_owned ON delegations (owner) WHERE owner IS NOT NULL;
CREATE INDEX completions_with_events ON delegations (ended_at) WHERE has_events;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('sessions',1);
INSERT INTO "sqlite_sequence" VALUES('delegations',2);
COMMIT;
PRAGMA user_version = 2;
