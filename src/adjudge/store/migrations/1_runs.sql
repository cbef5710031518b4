CREATE TABLE runs (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    name TEXT,
    created TEXT NOT NULL,
    info TEXT NOT NULL, -- JSON: RunInfo
    summary TEXT NOT NULL, -- JSON, so that runs can be listed without reading their verdicts
    last_exchange INTEGER NOT NULL -- later exchanges cannot have been behind its verdicts
);
-- A case is kept once, however many runs judge it.
CREATE TABLE case_texts (
    number INTEGER PRIMARY KEY,
    digest TEXT NOT NULL UNIQUE,
    record TEXT NOT NULL, -- JSON: Case.to_record
    row TEXT NOT NULL -- JSON: the input's columns
);
CREATE TABLE case_places (
    run INTEGER NOT NULL REFERENCES runs,
    position INTEGER NOT NULL,
    id TEXT NOT NULL,
    text INTEGER NOT NULL REFERENCES case_texts,
    PRIMARY KEY (run, position)
) WITHOUT ROWID;
CREATE INDEX cases_by_id ON case_places (run, id);
CREATE VIEW cases AS
    SELECT run, position, id, record, row FROM case_places CROSS JOIN case_texts ON number = text;
CREATE TABLE verdicts (
    run INTEGER NOT NULL REFERENCES runs,
    position INTEGER NOT NULL,
    criterion TEXT NOT NULL,
    outcome TEXT NOT NULL,
    score REAL,
    reason TEXT NOT NULL,
    record TEXT NOT NULL, -- JSON: Verdict.to_record
    PRIMARY KEY (run, position, criterion)
);
