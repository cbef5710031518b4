-- A subject is a criterion with its scale, since a 3 of 3 is no 3 of 5. Rows are only ever added.
CREATE TABLE labels (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    subject TEXT NOT NULL,
    content TEXT NOT NULL, -- Case.content_key
    rater TEXT NOT NULL,
    level TEXT, -- NULL withdraws the rater's label
    note TEXT NOT NULL,
    sample INTEGER REFERENCES samples, -- NULL if hand-picked
    chance REAL, -- of being drawn, when the label was given
    version TEXT NOT NULL, -- the rubric's
    run TEXT NOT NULL,
    case_id TEXT NOT NULL,
    source TEXT, -- the file that it was imported from
    undoes INTEGER REFERENCES labels,
    created TEXT NOT NULL
);
CREATE INDEX labels_by_content ON labels (subject, content);
CREATE TABLE samples (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    subject TEXT NOT NULL,
    population TEXT NOT NULL, -- names the contents that it was drawn from
    part TEXT NOT NULL, -- empty if those are a whole run's
    run TEXT NOT NULL,
    measure TEXT NOT NULL,
    strata TEXT NOT NULL, -- JSON: Strata
    frame TEXT NOT NULL, -- each case's stratum, in the order of their contents, to draw more from
    UNIQUE (subject, population, part)
);
CREATE TABLE drawn (
    sample INTEGER NOT NULL REFERENCES samples,
    place INTEGER NOT NULL, -- in the order in which people see them
    content TEXT NOT NULL,
    copy INTEGER NOT NULL, -- which of the cases with that content
    stratum INTEGER NOT NULL,
    PRIMARY KEY (sample, place)
);
-- Where labels fall in a stored run. Filled in when first needed.
CREATE TABLE populations (
    id INTEGER PRIMARY KEY,
    run INTEGER NOT NULL REFERENCES runs,
    criterion TEXT NOT NULL,
    population TEXT NOT NULL,
    UNIQUE (run, criterion)
);
CREATE TABLE contents (
    population INTEGER NOT NULL REFERENCES populations,
    content TEXT NOT NULL,
    position INTEGER NOT NULL,
    PRIMARY KEY (population, content, position)
) WITHOUT ROWID;
-- The latest finding on each judge and rubric.
CREATE TABLE calibrations (
    criterion TEXT NOT NULL, -- CriterionInfo.labelled_as
    measure TEXT NOT NULL,
    record TEXT NOT NULL, -- JSON: Finding
    PRIMARY KEY (criterion, measure)
);
-- The user's own bars for trust, which hold for every judge and rubric of the criterion.
CREATE TABLE bars (
    criterion TEXT PRIMARY KEY, -- CriterionInfo.labelled_as
    rules TEXT NOT NULL -- JSON: Rules
);
-- The labels that `align` fitted a rubric on. They cannot test that rubric, nor any later one made from it.
CREATE TABLE alignments (
    subject TEXT NOT NULL,
    contents TEXT NOT NULL, -- JSON: a list
    earlier TEXT NOT NULL -- JSON: the versions of the rubrics that were there before
);
