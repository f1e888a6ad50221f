-- The tables and procedures of the PostgreSQL jobs.
CREATE TABLE accounts AS SELECT id, 0 AS balance FROM generate_series(0, 99999) AS id;
ALTER TABLE accounts ADD PRIMARY KEY (id);
CREATE TABLE payments AS SELECT id % 100000 AS account, id AS amount
    FROM generate_series(1, 300000) AS id;
CREATE TABLE indexed_payments AS TABLE payments;
CREATE INDEX ON indexed_payments (account);
CREATE TABLE events (digest text);

CREATE FUNCTION audit(rounds int) RETURNS text LANGUAGE sql
    AS 'SELECT max(md5(n::text)) FROM generate_series(1, rounds) AS n';

CREATE PROCEDURE log_events(events int, per_commit int) LANGUAGE plpgsql AS $$
BEGIN
    FOR event IN 1..events LOOP
        INSERT INTO events VALUES (audit(300));
        IF event % per_commit = 0 THEN
            COMMIT;
        END IF;
    END LOOP;
END $$;

VACUUM ANALYZE;
CHECKPOINT;
