-- The last time that each target was run on each set of cases.
CREATE TABLE target_attempts (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    key TEXT NOT NULL UNIQUE,
    last_run INTEGER NOT NULL, -- the newest run when it began
    created TEXT NOT NULL DEFAULT (datetime('now'))
);
CREATE TABLE target_answers (
    attempt INTEGER NOT NULL REFERENCES target_attempts,
    position INTEGER NOT NULL,
    answer TEXT NOT NULL, -- JSON
    PRIMARY KEY (attempt, position)
);
