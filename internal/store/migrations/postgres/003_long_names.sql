-- A B-tree takes no value over 2,700 bytes, and people and models write longer titles and commands.
DROP INDEX sessions_by_title;
CREATE INDEX sessions_by_title ON sessions USING spgist (lower(title));
DROP INDEX grants_unique;
CREATE UNIQUE INDEX grants_unique ON grants (hashtextextended(name, 0), coalesce(session, 0));
