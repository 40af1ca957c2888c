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
);
INSERT INTO "delegations" VALUES(1,'run','default','small','echo new >edited; rm removed; echo made >added; echo finished','2026-12-25T20:00:03.890Z','2026-12-25T20:00:05.988Z',2.098,2,1,'finished',200,20,220,NULL,0,1,'kept','completed',NULL,NULL,20572,NULL,NULL,NULL,1,NULL,NULL);
CREATE TABLE events (
	delegation_id INTEGER NOT NULL,
	seq           INTEGER NOT NULL,
	ts            TEXT NOT NULL,
	type          TEXT NOT NULL,
	data          TEXT NOT NULL,
	message       TEXT,
	PRIMARY KEY (delegation_id, seq)
);
INSERT INTO "events" VALUES(1,1,'2026-12-25T20:00:03.890Z','run_started','{"prompt":"echo new >edited; rm removed; echo made >added; echo finished"}',NULL);
INSERT INTO "events" VALUES(1,2,'2026-12-25T20:00:03.891Z','status_changed','{"status":"running"}',NULL);
INSERT INTO "events" VALUES(1,3,'2026-12-25T20:00:05.579Z','status_changed','{"status":"running"}','{"role":"system","content":"You are a coding agent with access to a project''s files through your tools. Begin with a tool call: never guess or ask for a file, but read it. Paths are relative to the working directory.\nEnd with a brief, self-contained report that names the files and lines it rests on. It is all that the caller sees.\nYou are in a Linux sandbox. The working directory is /PROJECT. Secret files are hidden.\nYou can change its files. Your changes stay private until the caller reviews and applies them; changes to .git, CI and editor settings are never applied.\nThere is no network."}');
INSERT INTO "events" VALUES(1,4,'2026-12-25T20:00:05.580Z','status_changed','{"status":"running"}','{"role":"user","content":"echo new >edited; rm removed; echo made >added; echo finished"}');
INSERT INTO "events" VALUES(1,5,'2026-12-25T20:00:05.582Z','agent_message','{}','{"role":"assistant","content":"","tool_calls":[{"id":"call_2","type":"function","function":{"name":"run_bash","arguments":"{\"command\":\"[ -e /paddock-test-image ] || exit 99\\necho new >edited; rm removed; echo made >added; echo finished\"}"}}]}');
INSERT INTO "events" VALUES(1,6,'2026-12-25T20:00:05.583Z','command_started','{"call_id":"call_2","name":"run_bash","arguments":"{\"command\":\"[ -e /paddock-test-image ] || exit 99\\necho new >edited; rm removed; echo made >added; echo finished\"}","command":"[ -e /paddock-test-image ] || exit 99\necho new >edited; rm removed; echo made >added; echo finished"}',NULL);
INSERT INTO "events" VALUES(1,7,'2026-12-25T20:00:05.865Z','command_finished','{"call_id":"call_2","name":"run_bash","arguments":"{\"command\":\"[ -e /paddock-test-image ] || exit 99\\necho new >edited; rm removed; echo made >added; echo finished\"}","command":"[ -e /paddock-test-image ] || exit 99\necho new >edited; rm removed; echo made >added; echo finished","output":"finished\n","exit_code":0,"ms":281}','{"role":"tool","content":"finished\n","tool_call_id":"call_2"}');
INSERT INTO "events" VALUES(1,8,'2026-12-25T20:00:05.867Z','agent_message','{"text":"finished"}','{"role":"assistant","content":"finished\n"}');
INSERT INTO "events" VALUES(1,9,'2026-12-25T20:00:05.986Z','file_changed','{"path":"added","change":"??"}',NULL);
INSERT INTO "events" VALUES(1,10,'2026-12-25T20:00:05.987Z','file_changed','{"path":"edited","change":"M"}',NULL);
INSERT INTO "events" VALUES(1,11,'2026-12-25T20:00:05.987Z','file_changed','{"path":"removed","change":"D"}',NULL);
INSERT INTO "events" VALUES(1,12,'2026-12-25T20:00:05.988Z','run_completed','{"changes":{"revision":"df800b8e1770","files":3,"withheld":0,"summary":"3 files changed, +2 -2\n?? added\n M edited\n D removed"},"final_response":"finished","usage":{"prompt_tokens":200,"cached_tokens":0,"completion_tokens":20,"total_tokens":220}}',NULL);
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
INSERT INTO "sessions" VALUES(1,'kept','{"label":"from format 1","dir":"/PROJECT","mode":"staged","agent":"builtin","backend":"default","model":"small","layer":"9ee0ec66-2182-4037-851a-763ca048c306","tools":null,"active_tools":["read_file","list_dir","find_files","grep","run_bash","write_file","edit_file","ask_caller"]}','2026-12-25T20:00:03.869Z',1);
CREATE INDEX sessions_by_use ON sessions (last_delegation);
CREATE UNIQUE INDEX sessions_by_id ON sessions (id);
CREATE INDEX delegations_by_session ON delegations (session_key) WHERE session_key IS NOT NULL;
CREATE INDEX delegations_owned ON delegations (owner) WHERE owner IS NOT NULL;
CREATE INDEX completions_with_events ON delegations (ended_at) WHERE has_events;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('sessions',1);
INSERT INTO "sqlite_sequence" VALUES('delegations',1);
COMMIT;
PRAGMA user_version = 1;
