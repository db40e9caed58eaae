-- Times are Unix milliseconds. A body is JSON: as text, or deflated in a blob.

-- Many sessions begin alike, so the body of a setup entry is kept once.
CREATE TABLE setups (
    hash TEXT PRIMARY KEY,
    body BLOB NOT NULL
);

CREATE TABLE sessions (
    n       INTEGER PRIMARY KEY, -- stands for the id in the large tables
    id      TEXT NOT NULL UNIQUE,
    setup   TEXT NOT NULL REFERENCES setups,
    source  TEXT NOT NULL,
    parent  TEXT NOT NULL,
    next    TEXT NOT NULL, -- the session that continues this one
    dir     TEXT NOT NULL, -- '' until a session from elsewhere is first used
    model   TEXT NOT NULL,
    title   TEXT NOT NULL,
    named   INTEGER NOT NULL, -- by whom: 0 its first words, 1 a model, 2 a person
    created BIGINT NOT NULL,
    updated BIGINT -- when the last input arrived; NULL before the first
);
CREATE INDEX sessions_by_update ON sessions (updated);
CREATE INDEX sessions_by_source ON sessions (source, updated);
CREATE INDEX sessions_by_title ON sessions (lower(title));
CREATE INDEX sessions_by_parent ON sessions (parent) WHERE parent <> '';
CREATE INDEX sessions_by_setup ON sessions (setup);

CREATE TABLE entries (
    id      INTEGER PRIMARY KEY,
    session BIGINT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    seq     BIGINT NOT NULL,
    parent  BIGINT NOT NULL,
    time    BIGINT NOT NULL,
    kind    TEXT NOT NULL,
    body    BLOB, -- NULL for a setup
    UNIQUE (session, seq)
);
CREATE INDEX entries_choices ON entries (session, seq) WHERE kind IN ('setup', 'switch');

CREATE TABLE inbox (
    id      INTEGER PRIMARY KEY,
    session BIGINT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    key     TEXT NOT NULL,
    head    BIGINT NOT NULL, -- of the log, when the input arrived
    input   TEXT,            -- NULL once taken; the row stays to refuse duplicates
    UNIQUE (session, key)
);
CREATE INDEX inbox_waiting ON inbox (session, id) WHERE input IS NOT NULL;

-- One row for each model call. It outlives its session: the money stays spent.
CREATE TABLE calls (
    id          INTEGER PRIMARY KEY,
    time        BIGINT NOT NULL,
    session     TEXT NOT NULL,
    turn        BIGINT NOT NULL,
    source      TEXT NOT NULL,
    job         TEXT NOT NULL,
    task        TEXT NOT NULL,
    model       TEXT NOT NULL,
    input       BIGINT NOT NULL,
    cache_read  BIGINT NOT NULL,
    cache_write BIGINT NOT NULL,
    output      BIGINT NOT NULL,
    reasoning   BIGINT NOT NULL,
    cost        DOUBLE PRECISION -- US dollars; NULL when the price is unknown
);
CREATE INDEX calls_by_time ON calls (time);
CREATE INDEX calls_by_turn ON calls (session, turn);

-- What processes share about a credential. The id is a hash, not the secret.
CREATE TABLE credentials (
    id         TEXT PRIMARY KEY,
    uses       BIGINT NOT NULL DEFAULT 0,
    last_used  BIGINT NOT NULL DEFAULT 0, -- Unix nanoseconds, to order close uses
    rest_until BIGINT NOT NULL DEFAULT 0,
    reason     TEXT NOT NULL DEFAULT ''
);
