-- Version 1: runs, and the views that docs/store.md describes. A released migration never changes.

CREATE TABLE pk_runs(
    id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, kind TEXT NOT NULL, default_measure TEXT,
    sequence INTEGER NOT NULL UNIQUE, imported TEXT NOT NULL);
-- Columns that are joined on have a type: without one, SQLite cannot use their index.
CREATE TABLE pk_profiles(
    run INTEGER, id INTEGER, source, format, measures, command, start_ns, duration_ns, ending,
    PRIMARY KEY(run, id)) WITHOUT ROWID;
CREATE TABLE pk_measures(
    run INTEGER, id INTEGER, name, unit, accuracy, total, observations,
    PRIMARY KEY(run, id)) WITHOUT ROWID;
CREATE TABLE pk_notes(
    run INTEGER, id INTEGER, profile, concerns, text,
    PRIMARY KEY(run, id)) WITHOUT ROWID;
CREATE TABLE pk_properties(
    run INTEGER, id INTEGER, profile, key, value,
    PRIMARY KEY(run, id)) WITHOUT ROWID;

-- In pk_labels and pk_frames, text is the id of a string, or 0.
CREATE TABLE pk_labels(
    run INTEGER, id INTEGER, position, key, text, number, unit,
    PRIMARY KEY(run, id, position)) WITHOUT ROWID;

-- The long tables have one integer key, which SQLite appends twice as fast as a pair: (run << 32) + id.
CREATE TABLE pk_strings(key INTEGER PRIMARY KEY, text);
CREATE TABLE pk_frames(key INTEGER PRIMARY KEY, function, file, line, inlined, module, build_id, module_offset);

-- The longest lists are JSON arrays of up to 64 numbers: item N is element N % 64 of the block with id N / 64.
-- A node's rise is its id minus its parent's, which is mostly 1.
CREATE TABLE pk_node_blocks(key INTEGER PRIMARY KEY, rises, frames);
CREATE TABLE pk_sample_blocks(key INTEGER PRIMARY KEY, profiles, stacks, labels);
-- In these two the key is (run << 32) + (measure << 24) + id.
-- A block of zeros is left out. `noise` is empty, or has for each weight the varint 4 * observations + form. The variance
-- is 0 in form 0, weight * weight / observations in form 1, and follows as a little-endian double in form 2.
CREATE TABLE pk_weight_blocks(key INTEGER PRIMARY KEY, weights, noise);
-- Derived from the above when a run is saved, because recursive SQL is thousands of times slower.
CREATE TABLE pk_function_blocks(key INTEGER PRIMARY KEY, functions, self, cum);

CREATE TABLE pk_chunks(id INTEGER PRIMARY KEY, run INTEGER, profile, kind, start_ns, end_ns, size, bytes BLOB);
CREATE INDEX pk_chunks_of_run ON pk_chunks(run, id, profile, kind, start_ns, end_ns, size);

CREATE VIEW runs AS
SELECT r.name AS run, r.kind, (SELECT count(*) FROM pk_profiles WHERE run = r.id) AS profiles, r.imported
FROM pk_runs r ORDER BY r.sequence;

CREATE VIEW profiles AS
SELECT r.name AS run, p.id AS profile, p.source, p.format, nullif(p.command, '') AS command,
       nullif(p.start_ns, 0) AS start_ns, nullif(p.duration_ns, 0) AS duration_ns, p.ending
FROM pk_runs r JOIN pk_profiles p ON p.run = r.id;

CREATE VIEW measures AS
SELECT r.name AS run, m.name AS measure, m.unit, m.accuracy, m.total, nullif(m.observations, 0) AS observations
FROM pk_runs r JOIN pk_measures m ON m.run = r.id;

CREATE VIEW notes AS
SELECT r.name AS run, n.profile, nullif(n.concerns, '') AS concerns, n.text AS note
FROM pk_runs r JOIN pk_notes n ON n.run = r.id;

CREATE VIEW frames AS
SELECT r.name AS run, f.key & 0xffffffff AS frame_id,
       (SELECT text FROM pk_strings WHERE pk_strings.key = (r.id << 32) + f.function) AS function,
       (SELECT text FROM pk_strings WHERE pk_strings.key = (r.id << 32) + f.file) AS file,
       nullif(f.line, 0) AS line, f.inlined,
       (SELECT text FROM pk_strings WHERE pk_strings.key = (r.id << 32) + f.module) AS module,
       (SELECT text FROM pk_strings WHERE pk_strings.key = (r.id << 32) + f.build_id) AS build_id,
       nullif(f.module_offset, 0) AS module_offset
FROM pk_runs r CROSS JOIN pk_frames f ON f.key BETWEEN r.id << 32 AND (r.id << 32) + 0xffffffff;

CREATE VIEW labels AS
SELECT r.name AS run, l.id AS labels_id,
       coalesce((SELECT text FROM pk_strings WHERE pk_strings.key = (r.id << 32) + l.key), '') AS key,
       coalesce(l.number, (SELECT text FROM pk_strings WHERE pk_strings.key = (r.id << 32) + l.text), '') AS value,
       (SELECT text FROM pk_strings WHERE pk_strings.key = (r.id << 32) + l.unit) AS unit
FROM pk_runs r JOIN pk_labels l ON l.run = r.id;

CREATE VIEW nodes AS
SELECT r.name AS run, (b.key & 0xffffffff) * 64 + e.key AS stack_id,
       (b.key & 0xffffffff) * 64 + e.key - e.value AS parent_id,
       json_extract(b.frames, '$[' || e.key || ']') AS frame_id
FROM pk_runs r CROSS JOIN pk_node_blocks b ON b.key BETWEEN r.id << 32 AND (r.id << 32) + 0xffffffff, json_each(b.rises) e
WHERE e.value > 0;

CREATE VIEW samples AS
SELECT s.run, s.profile, s.measure, s.weight,
       (SELECT t.text FROM pk_node_blocks b
        JOIN pk_frames f ON f.key = s.base + json_extract(b.frames, '$[' || (s.stack_id % 64) || ']')
        JOIN pk_strings t ON t.key = s.base + f.function
        WHERE b.key = s.base + s.stack_id / 64) AS function,
       (WITH RECURSIVE up(node, text) AS (
            SELECT s.stack_id, NULL
            UNION ALL
            SELECT up.node - max(1, json_extract(b.rises, '$[' || (up.node % 64) || ']')),
                   t.text || coalesce(';' || up.text, '')
            FROM up CROSS JOIN pk_node_blocks b ON b.key = s.base + up.node / 64
            CROSS JOIN pk_frames f ON f.key = s.base + json_extract(b.frames, '$[' || (up.node % 64) || ']')
            CROSS JOIN pk_strings t ON t.key = s.base + f.function
            WHERE up.node > 0)
        SELECT coalesce(text, '') FROM up WHERE node = 0) AS stack,
       (SELECT json_group_object(key, value) FROM labels WHERE run = s.run AND labels_id = s.labels_id) AS labels,
       s.stack_id, s.labels_id
FROM (SELECT r.id << 32 AS base, r.name AS run, m.name AS measure, e.value AS weight,
             iif(r.kind = 'parts', NULL, json_extract(b.profiles, '$[' || e.key || ']')) AS profile,
             json_extract(b.stacks, '$[' || e.key || ']') AS stack_id,
             json_extract(b.labels, '$[' || e.key || ']') AS labels_id
      FROM pk_runs r JOIN pk_measures m ON m.run = r.id
      CROSS JOIN pk_weight_blocks w
      ON w.key BETWEEN (r.id << 32) + (m.id << 24) AND (r.id << 32) + (m.id << 24) + 0xffffff
      CROSS JOIN pk_sample_blocks b ON b.key = (r.id << 32) + (w.key & 0xffffff), json_each(w.weights) e
      WHERE e.value <> 0) s;

CREATE VIEW stacks AS
SELECT run, profile, measure, stack, sum(weight) AS weight FROM samples GROUP BY run, profile, measure, stack;

CREATE VIEW functions AS
SELECT r.name AS run, m.name AS measure,
       coalesce((SELECT text FROM pk_strings WHERE pk_strings.key = (r.id << 32) + e.value), '[no stack]') AS function,
       json_extract(b.self, '$[' || e.key || ']') AS self, json_extract(b.cum, '$[' || e.key || ']') AS cum
FROM pk_runs r JOIN pk_measures m ON m.run = r.id
CROSS JOIN pk_function_blocks b
ON b.key BETWEEN (r.id << 32) + (m.id << 24) AND (r.id << 32) + (m.id << 24) + 0xffffff, json_each(b.functions) e;
