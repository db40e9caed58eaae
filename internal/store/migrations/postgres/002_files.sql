-- Memory, skills, jobs and pairings, of which each home holds a mirror. A path is from the home, with slashes.
CREATE TABLE files (
    path TEXT PRIMARY KEY,
    hash TEXT NOT NULL, -- SHA-256, and then "x" if it is executable
    data BYTEA NOT NULL
);

-- One row, from the first change to files on.
CREATE TABLE files_head (
    single   BOOLEAN PRIMARY KEY DEFAULT TRUE CHECK (single),
    origin   TEXT NOT NULL DEFAULT gen_random_uuid(), -- tells this database from others
    revision BIGINT NOT NULL DEFAULT 1
);

-- Outputs and parcels, which a node fetches when it needs them.
CREATE TABLE saved_files (
    path  TEXT PRIMARY KEY,
    data  BYTEA NOT NULL,
    saved TIMESTAMPTZ NOT NULL DEFAULT now()
);

-- Sessions whose outputs may still be on some node's disk.
CREATE TABLE deleted_sessions (
    id      TEXT PRIMARY KEY,
    deleted TIMESTAMPTZ NOT NULL DEFAULT now()
);
