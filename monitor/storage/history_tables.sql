-- The tables of history.sqlite, whose `user_version` is its format. Times are minutes since 1970.
-- `meta` has a random lineage and the number of the last batch. The checkpoint has both too, and so
-- each knows the other. A lineage also names up to eight earlier ones, so a backup is still known.
-- A segment's `(missing)` is not stored, apart from what shadows add to that of `version`.
CREATE TABLE IF NOT EXISTS meta (key TEXT PRIMARY KEY, value) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS classes (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE);
INSERT OR IGNORE INTO classes VALUES (0, '(other)');
CREATE TABLE IF NOT EXISTS slices (
  id INTEGER PRIMARY KEY, model TEXT NOT NULL, scheme TEXT NOT NULL, segment TEXT NOT NULL,
  value TEXT NOT NULL, UNIQUE (model, scheme, segment, value)
);
CREATE TABLE IF NOT EXISTS counts (
  hourly INTEGER, slice INTEGER, start INTEGER, measure INTEGER, class INTEGER, detail INTEGER,
  count INTEGER NOT NULL,
  PRIMARY KEY (hourly, slice, start, measure, class, detail)
) WITHOUT ROWID;

-- Periods whose counts are those of a state that was lost, and what has been counted in them since.
CREATE TABLE IF NOT EXISTS inherited (
  model TEXT, hourly INTEGER, start INTEGER, has_left_out INTEGER NOT NULL DEFAULT 0,
  PRIMARY KEY (model, hourly, start)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS recounts (
  hourly INTEGER, slice INTEGER, start INTEGER, measure INTEGER, class INTEGER, detail INTEGER,
  count INTEGER NOT NULL,
  PRIMARY KEY (hourly, slice, start, measure, class, detail)
) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS lacks (
  model TEXT, sentence TEXT, first INTEGER NOT NULL, until INTEGER NOT NULL,
  PRIMARY KEY (model, sentence)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS cut_days (
  id INTEGER PRIMARY KEY, first TEXT NOT NULL, last TEXT NOT NULL, zone TEXT NOT NULL
);

-- What each slice is the sum of. A `(missing)` is the whole model less its segment's values.
CREATE VIEW terms AS
SELECT model, segment, value, id, 1 AS sign FROM slices
UNION ALL
SELECT model, segment, '(missing)', id, -1 FROM slices WHERE segment != '' AND value != '(missing)'
UNION ALL
SELECT DISTINCT model, part.segment, '(missing)', whole.id, 1
FROM slices AS part JOIN slices AS whole USING (model)
WHERE part.segment != '' AND whole.segment = '';

-- The terms come first and both values of `hourly` are named, so that SQLite seeks by the key.
CREATE VIEW sliced AS
SELECT hourly, start, model, segment, value, measure, class, detail, sign * count AS count
FROM terms CROSS JOIN counts ON hourly IN (0, 1) AND slice = terms.id;

-- The numbers are those of monitor/counts/cells.py. 39, 40 and 46 on are the parts of weights.
CREATE VIEW weighed AS
SELECT iif(hourly, 'hour', 'day') AS period, datetime(start * 60, 'unixepoch') AS start,
  model, segment, value, class, detail,
  CASE WHEN measure IN (47, 56) THEN 3 WHEN measure IN (48, 57) THEN 4
    WHEN measure IN (49, 58) THEN 5 WHEN measure IN (50, 59) THEN 34
    WHEN measure IN (39, 40) THEN 15 ELSE measure END AS measure,
  CASE WHEN measure >= 55 OR measure = 40 THEN count / 68719476736.0
    WHEN measure >= 46 OR measure = 39 THEN count / 16384.0 ELSE count END AS amount
FROM sliced;

CREATE VIEW events AS
SELECT period, start, model, segment, value,
  sum(iif(measure = 0, amount, 0)) AS predictions, sum(iif(measure = 2, amount, 0)) AS labels
FROM weighed WHERE measure IN (0, 2) GROUP BY 1, 2, 3, 4, 5
HAVING value != '(missing)' OR predictions OR labels;

CREATE VIEW class_counts AS
SELECT period, start, model, segment, value, name AS class, sum(iif(measure = 3, amount, 0)) AS tp,
  sum(iif(measure = 4, amount, 0)) AS fp, sum(iif(measure = 5, amount, 0)) AS fn
FROM weighed JOIN classes ON classes.id = weighed.class
WHERE measure IN (3, 4, 5) GROUP BY 1, 2, 3, 4, 5, 6
HAVING value != '(missing)' OR abs(tp) + abs(fp) + abs(fn) > 1e-6;

CREATE VIEW confusions AS
SELECT period, start, model, truth.name AS truth, answer.name AS prediction, sum(amount) AS count
FROM weighed JOIN classes AS truth ON truth.id = class JOIN classes AS answer ON answer.id = detail
WHERE measure = 34 AND segment = '' GROUP BY 1, 2, 3, 4, 5
UNION ALL
SELECT period, start, model, name, '(unanswered)', sum(amount)
FROM weighed JOIN classes ON classes.id = class
WHERE measure = 15 AND detail = 0 AND segment = '' AND name != '(other)' GROUP BY 1, 2, 3, 4;

CREATE VIEW gaps AS
SELECT model, datetime(max(first, 0) * 60, 'unixepoch') AS start,
  datetime(until * 60, 'unixepoch') AS until, sentence AS note
FROM lacks
UNION ALL
SELECT model, datetime(start * 60, 'unixepoch'),
  datetime((start + iif(hourly, 60, 1440)) * 60, 'unixepoch'),
  'Events that came after the state was lost cannot be told from repeats, and are left out.'
FROM inherited WHERE has_left_out;
