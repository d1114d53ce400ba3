-- Each table has the columns that it is searched by, and the whole row as JSON in `record`.
-- `seq` rises in commit order across all tables; lists are sorted and paged by it.

CREATE TABLE secrets (
    name TEXT PRIMARY KEY,
    record TEXT NOT NULL
);

CREATE TABLE tokens (
    id TEXT PRIMARY KEY,
    seq BIGINT NOT NULL,
    project TEXT,
    record TEXT NOT NULL
);

CREATE TABLE logins (
    hash TEXT PRIMARY KEY,
    expires_at BIGINT NOT NULL,
    record TEXT NOT NULL
);

CREATE TABLE projects (
    name TEXT PRIMARY KEY,
    seq BIGINT NOT NULL,
    record TEXT NOT NULL
);

CREATE TABLE jobs (
    id TEXT PRIMARY KEY,
    seq BIGINT NOT NULL UNIQUE,
    project TEXT NOT NULL,
    owner TEXT NOT NULL,
    label TEXT NOT NULL UNIQUE,
    -- 'finished', 'open', 'approved' while an approval waits for its turn and its builds,
    -- or 'unsettled' while a creation or a landing is under way.
    state TEXT NOT NULL,
    stage TEXT NOT NULL,
    waiting BIGINT NOT NULL,
    mirror TEXT,
    topic TEXT,
    owner_name TEXT NOT NULL,
    words TEXT NOT NULL,
    record TEXT NOT NULL
);
CREATE INDEX jobs_by_project ON jobs (project, seq);
CREATE INDEX jobs_by_owner ON jobs (owner, seq);
CREATE INDEX jobs_by_stage ON jobs (stage, seq);
CREATE INDEX jobs_waiting ON jobs (waiting, seq);
CREATE INDEX jobs_by_mirror ON jobs (mirror);
CREATE INDEX jobs_by_state ON jobs (state, owner, project);

CREATE TABLE snapshots (
    job TEXT NOT NULL,
    id TEXT NOT NULL,
    seq BIGINT NOT NULL,
    mirror TEXT NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (job, id)
);
CREATE INDEX snapshots_in_order ON snapshots (job, seq);

CREATE TABLE builds (
    id TEXT PRIMARY KEY,
    seq BIGINT NOT NULL,
    project TEXT NOT NULL,
    job TEXT,
    snapshot TEXT NOT NULL,
    mirror TEXT NOT NULL,
    kind TEXT NOT NULL,
    status TEXT NOT NULL,
    label TEXT NOT NULL UNIQUE,
    inputs TEXT,
    -- Its job's owner, or '' for a build of the project's. The queue takes owners in turn.
    owner TEXT NOT NULL,
    -- 1 for a check that waits for its job's preview.
    waits BIGINT NOT NULL,
    record TEXT NOT NULL
);
CREATE INDEX builds_by_job ON builds (job, seq);
CREATE INDEX builds_by_snapshot ON builds (snapshot, seq);
CREATE INDEX builds_by_status ON builds (status, job);
CREATE INDEX builds_in_queue ON builds (status, kind, waits, owner, seq) WHERE status = 'queued';
CREATE INDEX builds_by_inputs ON builds (inputs);

CREATE TABLE build_events (
    build TEXT NOT NULL,
    seq BIGINT NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (build, seq)
);

CREATE TABLE grants (
    id TEXT PRIMARY KEY,
    seq BIGINT NOT NULL,
    job TEXT NOT NULL,
    mirror TEXT NOT NULL,
    -- The grant as a list shows it, without its hunks and operations.
    listed TEXT NOT NULL,
    record TEXT NOT NULL
);
CREATE INDEX grants_by_job ON grants (job, seq);

CREATE TABLE comments (
    id TEXT PRIMARY KEY,
    seq BIGINT NOT NULL,
    job TEXT NOT NULL,
    record TEXT NOT NULL
);
CREATE INDEX comments_by_job ON comments (job, seq);

CREATE TABLE webhooks (
    id TEXT PRIMARY KEY,
    seq BIGINT NOT NULL,
    project TEXT NOT NULL,
    record TEXT NOT NULL
);
CREATE INDEX webhooks_by_project ON webhooks (project, seq);

CREATE TABLE shares (
    id TEXT PRIMARY KEY,
    seq BIGINT NOT NULL,
    job TEXT NOT NULL,
    record TEXT NOT NULL
);
CREATE INDEX shares_by_job ON shares (job, seq);

CREATE TABLE releases (
    project TEXT NOT NULL,
    number BIGINT NOT NULL,
    seq BIGINT NOT NULL,
    build TEXT NOT NULL UNIQUE,
    record TEXT NOT NULL,
    PRIMARY KEY (project, number)
);

-- The origin that follows a project's active release.
CREATE TABLE release_origins (
    id TEXT PRIMARY KEY,
    seq BIGINT NOT NULL,
    project TEXT NOT NULL UNIQUE,
    record TEXT NOT NULL
);

CREATE TABLE turns (
    id TEXT PRIMARY KEY,
    seq BIGINT NOT NULL,
    job TEXT NOT NULL,
    mirror TEXT NOT NULL,
    status TEXT NOT NULL,
    record TEXT NOT NULL
);
CREATE INDEX turns_by_job ON turns (job, seq);
CREATE INDEX turns_by_status ON turns (status, job);

CREATE TABLE audit (
    seq BIGINT PRIMARY KEY,
    project TEXT,
    job TEXT,
    record TEXT NOT NULL
);
CREATE INDEX audit_by_project ON audit (project, seq);
CREATE INDEX audit_by_job ON audit (job, seq);

CREATE TABLE sequence (
    last BIGINT NOT NULL
);
INSERT INTO sequence (last) VALUES (0);
