-- A batch at a provider. The row is written before the provider is asked, so none is ever made unrecorded.
CREATE TABLE batches (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    judge TEXT NOT NULL, -- JSON: how to build the judge again; never a key
    size INTEGER NOT NULL,
    file TEXT, -- the provider's id of the uploaded requests
    id TEXT, -- the provider's; NULL until it has confirmed the batch
    created REAL NOT NULL, -- seconds since 1970
    collected INTEGER NOT NULL DEFAULT 0
);
-- Requests that went out in a batch or a file, and have no usable reply yet.
CREATE TABLE batch_requests (
    key TEXT PRIMARY KEY,
    batch INTEGER REFERENCES batches, -- NULL if it went out in a file, or its batch has ended
    judge TEXT NOT NULL, -- JSON, as above
    request TEXT NOT NULL, -- JSON
    sent TEXT NOT NULL, -- JSON: the settings and the output cap that it went out with
    failure TEXT -- the kind of fault, if that is what came back
);
CREATE INDEX batch_requests_by_batch ON batch_requests (batch);
-- The provider's errors about a judge's settings, for its later batches to avoid.
CREATE TABLE batch_refusals (
    judge TEXT NOT NULL, -- JSON, as above
    fault TEXT NOT NULL, -- JSON
    UNIQUE (judge, fault)
);
