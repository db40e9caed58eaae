-- A process that holds locks or serves. Both tables are void once the server has restarted, so they need no log.
CREATE UNLOGGED TABLE lives (
    id     BIGINT PRIMARY KEY, -- it holds the advisory lock of this number
    node   TEXT NOT NULL,
    pid    BIGINT NOT NULL,
    began  TIMESTAMPTZ NOT NULL DEFAULT now(),
    beat   TIMESTAMPTZ NOT NULL DEFAULT now(),
    state  TEXT NOT NULL DEFAULT '', -- of a gateway: 'serving' or 'draining'
    worker TEXT NOT NULL DEFAULT ''  -- its id in River
);

CREATE UNLOGGED TABLE locks (
    name  TEXT PRIMARY KEY,
    life  BIGINT NOT NULL REFERENCES lives ON DELETE CASCADE,
    again BOOLEAN NOT NULL DEFAULT FALSE -- more work came while it was held
);

-- The node on whose own files a session has worked.
CREATE TABLE whereabouts (
    session BIGINT PRIMARY KEY REFERENCES sessions ON DELETE CASCADE,
    node    TEXT NOT NULL,
    home    TEXT NOT NULL
);

-- The search index: an entry's words and tags, with a space around each.
CREATE TABLE texts (
    entry BIGINT PRIMARY KEY REFERENCES entries ON DELETE CASCADE,
    words TEXT NOT NULL
);
CREATE INDEX texts_by_word ON texts USING gin (string_to_array(words, ' '));
CREATE EXTENSION IF NOT EXISTS pg_trgm;
DO $$ BEGIN
    EXECUTE format('CREATE INDEX texts_by_part ON texts USING gin (words %s.gin_trgm_ops)',
        (SELECT extnamespace::regnamespace FROM pg_extension WHERE extname = 'pg_trgm'));
END $$;
