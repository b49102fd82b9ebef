-- Version 2: tags, typed notes, kinds of frames, and sums that an append can add to.

-- `sequence` is a run's place in the order, and `written` says which run changed last. `origin` is the same in every
-- copy of a run, and each append makes `history` longer: of two copies, the older one's is a prefix of the other's.
ALTER TABLE pk_runs ADD COLUMN written INTEGER;
ALTER TABLE pk_runs ADD COLUMN origin TEXT;
ALTER TABLE pk_runs ADD COLUMN history TEXT NOT NULL DEFAULT '';
UPDATE pk_runs SET written = sequence, origin = json_array(
    name, imported, (SELECT group_concat(total) FROM pk_measures WHERE run = pk_runs.id),
    (SELECT substr(self, 1, 200) FROM pk_function_blocks WHERE key >= pk_runs.id << 32 AND key < (pk_runs.id + 1) << 32));
CREATE INDEX pk_runs_by_written ON pk_runs(written);
CREATE INDEX pk_runs_by_origin ON pk_runs(origin);

CREATE TABLE pk_tags(run INTEGER, key TEXT, value TEXT, PRIMARY KEY(run, key)) WITHOUT ROWID;

-- `text` stays the sentence. A note without a kind has nothing else.
ALTER TABLE pk_notes ADD COLUMN kind;
ALTER TABLE pk_notes ADD COLUMN wording;
ALTER TABLE pk_notes ADD COLUMN arguments;
ALTER TABLE pk_notes ADD COLUMN severity;

ALTER TABLE pk_frames ADD COLUMN kind DEFAULT 0;
ALTER TABLE pk_frames ADD COLUMN language DEFAULT 0;

-- What each profile adds to a measure; parts are summed as profile 0. `weight` and `magnitude`, the sum of the weights'
-- sizes, are exact decimal text.
CREATE TABLE pk_totals(
    run INTEGER, measure INTEGER, profile INTEGER, weight, magnitude, observations, variance,
    PRIMARY KEY(run, measure, profile)) WITHOUT ROWID;

-- With a divisor, pk_function_blocks holds sums, and a function is in the block with the id of its name / 64. A run
-- from version 1 has no divisor and no totals, and its blocks hold means, until an append writes it anew.
ALTER TABLE pk_measures ADD COLUMN divisor INTEGER;

DROP VIEW functions;
CREATE VIEW functions AS
SELECT run, measure, function,
       iif(divisor = 1, self, iif(self = self / divisor * divisor, self / divisor, round(1.0 * self / divisor, 9))) AS self,
       iif(divisor = 1, cum, iif(cum = cum / divisor * divisor, cum / divisor, round(1.0 * cum / divisor, 9))) AS cum
FROM (SELECT r.name AS run, m.name AS measure, coalesce(m.divisor, 1) AS divisor,
             coalesce((SELECT text FROM pk_strings WHERE pk_strings.key = (r.id << 32) + e.value), '[no stack]') AS function,
             json_extract(b.self, '$[' || e.key || ']') AS self, json_extract(b.cum, '$[' || e.key || ']') AS cum
      FROM pk_runs r JOIN pk_measures m ON m.run = r.id
      CROSS JOIN pk_function_blocks b
      ON b.key BETWEEN (r.id << 32) + (m.id << 24) AND (r.id << 32) + (m.id << 24) + 0xffffff, json_each(b.functions) e);

CREATE VIEW tags AS SELECT r.name AS run, t.key, t.value FROM pk_runs r JOIN pk_tags t ON t.run = r.id;
