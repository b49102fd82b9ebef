-- Shows a store of version 1 as the later migrations would leave it, without changing it: TEMP names come first.

CREATE TEMP VIEW pk_runs AS
SELECT *, sequence AS written, '' AS history, json_array(
    name, imported, (SELECT group_concat(total) FROM main.pk_measures WHERE run = r.id),
    (SELECT substr(self, 1, 200) FROM pk_function_blocks WHERE key >= r.id << 32 AND key < (r.id + 1) << 32)) AS origin
FROM main.pk_runs r;
CREATE TEMP VIEW pk_notes AS
SELECT *, NULL AS kind, NULL AS wording, NULL AS arguments, NULL AS severity FROM main.pk_notes;
CREATE TEMP VIEW pk_frames AS SELECT *, 0 AS kind, 0 AS language FROM main.pk_frames;
CREATE TEMP VIEW pk_measures AS SELECT *, NULL AS divisor FROM main.pk_measures;
CREATE TEMP TABLE pk_tags(run, key, value);
CREATE TEMP TABLE pk_totals(run, measure, profile, weight, magnitude, observations, variance);
CREATE TEMP VIEW tags AS SELECT * FROM pk_tags;
