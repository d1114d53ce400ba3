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
