CREATE TABLE api_keys (
    name    TEXT PRIMARY KEY,
    digest  TEXT NOT NULL UNIQUE, -- of the key, which is not kept
    scopes  TEXT NOT NULL,
    created BIGINT NOT NULL
);

-- What the API has accepted. The text is in the session; id is its input's key.
CREATE TABLE api_requests (
    n         INTEGER PRIMARY KEY,
    id        TEXT NOT NULL UNIQUE,
    time      BIGINT NOT NULL,
    client    TEXT NOT NULL,
    digest    TEXT NOT NULL,   -- of the request, to tell a repeat from a reuse of its key
    session   TEXT NOT NULL,
    head      BIGINT NOT NULL, -- its turn comes after this entry
    thread    TEXT NOT NULL,   -- by which a later request finds it
    continued BOOLEAN NOT NULL DEFAULT FALSE,
    open      BOOLEAN NOT NULL,
    withdrawn BOOLEAN NOT NULL DEFAULT FALSE -- it was stopped before its turn began
);
CREATE INDEX api_requests_by_thread ON api_requests (thread, time);
CREATE INDEX api_requests_by_session ON api_requests (session);
CREATE INDEX api_requests_open ON api_requests (time) WHERE open;
