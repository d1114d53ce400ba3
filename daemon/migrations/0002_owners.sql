-- A platform's end users. `id` is the platform's own.
CREATE TABLE owners (
    id TEXT PRIMARY KEY,
    seq BIGINT NOT NULL,
    project TEXT NOT NULL UNIQUE,
    record TEXT NOT NULL
);

-- What an owner spent in the period that began at `since`. It outlives the owner and the project, so that
-- making them anew does not refill a quota.
CREATE TABLE spending (
    owner TEXT NOT NULL,
    since BIGINT NOT NULL,
    model_tokens BIGINT NOT NULL,
    builds BIGINT NOT NULL,
    PRIMARY KEY (owner, since)
);
