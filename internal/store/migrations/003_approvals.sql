-- What the user has allowed to stand.
CREATE TABLE grants (
    name    TEXT NOT NULL,
    session BIGINT REFERENCES sessions ON DELETE CASCADE, -- NULL for always
    time    BIGINT NOT NULL
);
CREATE UNIQUE INDEX grants_unique ON grants (name, coalesce(session, 0));

-- What became of each call that the gate had something to say about.
CREATE TABLE decisions (
    id      INTEGER PRIMARY KEY,
    time    BIGINT NOT NULL,
    session BIGINT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    tool    TEXT NOT NULL,
    outcome TEXT NOT NULL,
    reason  TEXT NOT NULL
);
CREATE INDEX decisions_session ON decisions (session);
