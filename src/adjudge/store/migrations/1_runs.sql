CREATE TABLE runs (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    name TEXT,
    created TEXT NOT NULL,
    info TEXT NOT NULL, -- JSON: RunInfo
    summary TEXT NOT NULL, -- JSON, so that runs can be listed without reading their verdicts
    last_exchange INTEGER NOT NULL -- later exchanges cannot have been behind its verdicts
);
CREATE TABLE cases (
    run INTEGER NOT NULL REFERENCES runs,
    position INTEGER NOT NULL,
    id TEXT NOT NULL,
    record TEXT NOT NULL, -- JSON: Case.to_record
    row TEXT NOT NULL, -- JSON: the input's columns
    PRIMARY KEY (run, position)
);
CREATE INDEX cases_by_id ON cases (run, id);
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
