BEGIN TRANSACTION;
CREATE TABLE delegation_cursors (
        channel TEXT NOT NULL, project_id TEXT NOT NULL, value TEXT, resume JSON,
        owner_token TEXT, lease_expires_at DOUBLE PRECISION, error_code TEXT, error TEXT,
        PRIMARY KEY (channel, project_id));
INSERT INTO "delegation_cursors" VALUES('multica','p','2025-01-02T03:04:05Z',NULL,'5c74cf00620c4a7393caad46431bce6a',1.73578716504896497733e+09,NULL,NULL);
CREATE TABLE delegation_logins (token_sha256 TEXT NOT NULL PRIMARY KEY, user_id TEXT NOT NULL);
CREATE TABLE delegation_members (
        project_id TEXT NOT NULL, user_id TEXT NOT NULL, PRIMARY KEY (project_id, user_id));
INSERT INTO "delegation_members" VALUES('p','member');
CREATE TABLE delegation_records (
        operation_id TEXT NOT NULL PRIMARY KEY, project_id TEXT NOT NULL, initiator_run_id TEXT,
        executor_key TEXT NOT NULL, task TEXT NOT NULL, request JSON NOT NULL,
        session_id TEXT, turn_id TEXT, external_ref TEXT, external_url TEXT,
        dispatch_state TEXT NOT NULL, attempts INTEGER NOT NULL, retry_at DOUBLE PRECISION,
        remote_status TEXT, remote_status_at DOUBLE PRECISION, result JSON, artifact_path TEXT,
        owner_token TEXT, lease_expires_at DOUBLE PRECISION, error_code TEXT, created_at DOUBLE PRECISION NOT NULL);
INSERT INTO "delegation_records" VALUES('collected','p','run-1','remote','Task collected','{"context_refs": [], "budget": {}, "metadata": {"kept": "here"}}',NULL,NULL,'R-collected',NULL,'reclaimed',1,NULL,'done',1.73578704504291439058e+09,'{"summary": null, "text": "the answer", "artifacts": [], "usage": {}, "remote_status": "done", "error_code": null}','.delegations/collected/result.md',NULL,NULL,NULL,1.73578704501580238341e+09);
INSERT INTO "delegation_records" VALUES('working','p','run-1','remote','Task working','{"context_refs": [], "budget": {}, "metadata": {"kept": "here"}}',NULL,NULL,'R-working',NULL,'dispatched',1,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,1.73578704502732610696e+09);
INSERT INTO "delegation_records" VALUES('unsent','p','run-1','remote','Task unsent','{"context_refs": [], "budget": {}, "metadata": {"kept": "here"}}',NULL,NULL,NULL,NULL,'pending',1,1.73578705703362870214e+09,NULL,NULL,NULL,NULL,NULL,NULL,'remote_unreachable',1.73578704503135323525e+09);
CREATE TABLE delegation_runs (run_id TEXT NOT NULL PRIMARY KEY, project_id TEXT NOT NULL, parent_run_id TEXT);
INSERT INTO "delegation_runs" VALUES('run-1','p',NULL);
CREATE TABLE delegation_schema_versions (version INTEGER PRIMARY KEY);
INSERT INTO "delegation_schema_versions" VALUES(1);
CREATE TABLE delegation_topics (
        project_id TEXT NOT NULL, channel TEXT NOT NULL, external_id TEXT NOT NULL,
        title TEXT NOT NULL, body TEXT NOT NULL, url TEXT, review_state TEXT NOT NULL,
        PRIMARY KEY (project_id, channel, external_id));
INSERT INTO "delegation_topics" VALUES('p','multica','i-1','Été','Text','http://localhost/i-1','proposed');
CREATE INDEX delegation_records_by_project ON delegation_records (project_id, created_at, operation_id);
CREATE INDEX delegation_records_by_state ON delegation_records (dispatch_state);
COMMIT;
