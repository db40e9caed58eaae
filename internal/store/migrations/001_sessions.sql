-- Times are Unix milliseconds.

CREATE TABLE sessions (
    id      TEXT PRIMARY KEY,
    source  TEXT NOT NULL,
    parent  TEXT NOT NULL,
    dir     TEXT NOT NULL,
    model   TEXT NOT NULL,
    created BIGINT NOT NULL,
    updated BIGINT -- when the last input arrived; NULL before the first
);
CREATE INDEX sessions_by_update ON sessions (updated);

CREATE TABLE entries (
    id      INTEGER PRIMARY KEY,
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    seq     BIGINT NOT NULL,
    parent  BIGINT NOT NULL,
    time    BIGINT NOT NULL,
    kind    TEXT NOT NULL,
    body    TEXT NOT NULL,
    UNIQUE (session, seq)
);

CREATE TABLE inbox (
    id      INTEGER PRIMARY KEY,
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    key     TEXT NOT NULL,
    head    BIGINT NOT NULL, -- of the log, when the input arrived
    input   TEXT,            -- NULL once taken; the row stays to refuse duplicates
    UNIQUE (session, key)
);
CREATE INDEX inbox_waiting ON inbox (session, id) WHERE input IS NOT NULL;
