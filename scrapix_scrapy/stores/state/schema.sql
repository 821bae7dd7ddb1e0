CREATE TABLE IF NOT EXISTS entries (
    tbl TEXT NOT NULL, key TEXT NOT NULL, value BLOB NOT NULL, PRIMARY KEY (tbl, key)
);
CREATE TABLE IF NOT EXISTS fingerprints (
    id INTEGER PRIMARY KEY, site TEXT NOT NULL, key TEXT NOT NULL,
    record BLOB NOT NULL, buckets BLOB NOT NULL, UNIQUE (site, key)
);
CREATE TABLE IF NOT EXISTS buckets (
    site TEXT NOT NULL, bucket BLOB NOT NULL, fingerprint INTEGER NOT NULL,
    PRIMARY KEY (site, bucket, fingerprint)
) WITHOUT ROWID;

-- The frontier. `job` is jobs.n everywhere.
CREATE TABLE IF NOT EXISTS jobs (
    n INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE,
    status TEXT NOT NULL DEFAULT 'running', step TEXT NOT NULL DEFAULT 'seed',
    step_due INTEGER NOT NULL DEFAULT 1, steward TEXT, budget INTEGER,
    charged INTEGER NOT NULL DEFAULT 0, queued INTEGER NOT NULL DEFAULT 0,
    queued_free INTEGER NOT NULL DEFAULT 0, leased INTEGER NOT NULL DEFAULT 0,
    next_at REAL NOT NULL DEFAULT 0, sequence INTEGER NOT NULL DEFAULT 0,
    facts_version INTEGER NOT NULL DEFAULT 0, events INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE IF NOT EXISTS workers (
    job INTEGER NOT NULL, worker TEXT NOT NULL, site TEXT NOT NULL, expires REAL NOT NULL,
    PRIMARY KEY (job, worker)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS facts (
    job INTEGER NOT NULL, name TEXT NOT NULL, value TEXT NOT NULL, PRIMARY KEY (job, name)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS counters (
    job INTEGER NOT NULL, name TEXT NOT NULL, value INTEGER NOT NULL, PRIMARY KEY (job, name)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS variants (
    job INTEGER NOT NULL, path TEXT NOT NULL, count INTEGER NOT NULL, PRIMARY KEY (job, path)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS events (
    job INTEGER NOT NULL, id INTEGER NOT NULL, event TEXT NOT NULL, PRIMARY KEY (job, id)
) WITHOUT ROWID;
-- A NULL depth is a URL that was only noted, and may still be admitted.
CREATE TABLE IF NOT EXISTS urls (
    job INTEGER NOT NULL, key TEXT NOT NULL, depth INTEGER, status TEXT, outcome TEXT,
    PRIMARY KEY (job, key)
) WITHOUT ROWID;
-- A task is queued (rank), delayed (due) or leased (worker).
CREATE TABLE IF NOT EXISTS tasks (
    job INTEGER NOT NULL, key TEXT NOT NULL, host TEXT NOT NULL, priority INTEGER NOT NULL,
    free INTEGER NOT NULL, deaths INTEGER NOT NULL DEFAULT 0, payload TEXT NOT NULL,
    rank TEXT, due REAL, worker TEXT, token INTEGER, holds_slot INTEGER NOT NULL DEFAULT 0,
    settled INTEGER NOT NULL DEFAULT 0, PRIMARY KEY (job, key)
);
CREATE INDEX IF NOT EXISTS queued_tasks ON tasks (job, host, rank) WHERE rank IS NOT NULL;
CREATE INDEX IF NOT EXISTS delayed_tasks ON tasks (job, due) WHERE due IS NOT NULL;
CREATE INDEX IF NOT EXISTS leased_tasks ON tasks (job, worker) WHERE worker IS NOT NULL;
CREATE TABLE IF NOT EXISTS hosts (
    job INTEGER NOT NULL, host TEXT NOT NULL, next_at REAL NOT NULL DEFAULT 0, delay REAL,
    active INTEGER NOT NULL DEFAULT 0, ready INTEGER NOT NULL DEFAULT 0, PRIMARY KEY (job, host)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS ready_hosts ON hosts (job, next_at) WHERE ready;
