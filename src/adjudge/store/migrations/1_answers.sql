-- Every reply that a judge gave. The newest usable one for a key is its answer.
CREATE TABLE exchanges (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    key TEXT NOT NULL,
    judge TEXT NOT NULL,
    request TEXT NOT NULL, -- JSON
    reply TEXT NOT NULL, -- JSON
    problem TEXT, -- why the reply is no answer
    billed INTEGER NOT NULL, -- 0 until a run has counted its cost, as for a batch's results
    created TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%S', 'now'))
);
CREATE INDEX exchanges_by_key ON exchanges (key);
