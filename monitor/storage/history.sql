CREATE TABLE IF NOT EXISTS meta (key TEXT PRIMARY KEY, value) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS notes (note TEXT PRIMARY KEY, until INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS classes (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE);
INSERT OR IGNORE INTO classes VALUES (0, '(other)');
CREATE TABLE IF NOT EXISTS slices (
  id INTEGER PRIMARY KEY, model TEXT NOT NULL, segment TEXT NOT NULL, value TEXT NOT NULL,
  UNIQUE (model, segment, value)
);
CREATE TABLE IF NOT EXISTS counts (
  hourly INTEGER, slice INTEGER, start INTEGER, measure INTEGER, class INTEGER, detail INTEGER,
  count INTEGER NOT NULL,
  PRIMARY KEY (hourly, slice, start, measure, class, detail)
) WITHOUT ROWID;

-- The numbers are those of monitor/counts/cells.py. From 46 on, they are the parts of weights.
CREATE VIEW IF NOT EXISTS weighed AS
SELECT iif(hourly, 'hour', 'day') AS period, datetime(start * 60, 'unixepoch') AS start,
  model, segment, value, class, detail,
  CASE WHEN measure IN (47, 56) THEN 3 WHEN measure IN (48, 57) THEN 4
    WHEN measure IN (49, 58) THEN 5 WHEN measure IN (50, 59) THEN 34 ELSE measure END AS measure,
  CASE WHEN measure >= 55 THEN count / 68719476736.0 WHEN measure >= 46 THEN count / 16384.0
    ELSE count END AS amount
FROM counts JOIN slices ON slices.id = slice;

CREATE VIEW IF NOT EXISTS events AS
SELECT period, start, model, segment, value,
  sum(iif(measure = 0, amount, 0)) AS predictions, sum(iif(measure = 2, amount, 0)) AS labels
FROM weighed WHERE measure IN (0, 2) GROUP BY 1, 2, 3, 4, 5;

CREATE VIEW IF NOT EXISTS class_counts AS
SELECT period, start, model, segment, value, name AS class, sum(iif(measure = 3, amount, 0)) AS tp,
  sum(iif(measure = 4, amount, 0)) AS fp, sum(iif(measure = 5, amount, 0)) AS fn
FROM weighed JOIN classes ON classes.id = weighed.class
WHERE measure IN (3, 4, 5) GROUP BY 1, 2, 3, 4, 5, 6;

CREATE VIEW IF NOT EXISTS confusions AS
SELECT period, start, model, truth.name AS truth, answer.name AS prediction, sum(amount) AS count
FROM weighed JOIN classes AS truth ON truth.id = class JOIN classes AS answer ON answer.id = detail
WHERE measure = 34 AND segment = '' GROUP BY 1, 2, 3, 4, 5;
