CREATE INDEX entries_choices ON entries (session, seq) WHERE kind IN ('setup', 'switch');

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
