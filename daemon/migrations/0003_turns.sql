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
