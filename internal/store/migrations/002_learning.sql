-- What the agent changed in its memory and skills, or proposes to.
CREATE TABLE changes (
    id      INTEGER PRIMARY KEY,
    time    BIGINT NOT NULL,
    kind    TEXT NOT NULL,
    session TEXT NOT NULL,
    summary TEXT NOT NULL,
    reason  TEXT NOT NULL,
    state   TEXT NOT NULL,
    waits   TEXT NOT NULL, -- why it was only proposed
    edit    TEXT NOT NULL  -- JSON, of the kind's own type
);

-- Work that follows a session's log in the background.
CREATE TABLE followups (
    session BIGINT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    task    TEXT NOT NULL,
    done    BIGINT NOT NULL, -- the last entry that it has seen
    due     BIGINT,          -- NULL when it has seen them all
    PRIMARY KEY (session, task)
);
CREATE INDEX followups_due ON followups (task, due) WHERE due IS NOT NULL;
