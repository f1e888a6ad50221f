-- Corrects each clock that shares collectives with corrected ones, by the median difference.
INSERT INTO clocks
WITH known AS (
    SELECT meeting, min(end_ns + correction_ns) AS end_ns
    FROM meetings JOIN clocks USING (clock) GROUP BY meeting
), differences AS (
    SELECT clock, known.end_ns - meetings.end_ns AS ns,
           row_number() OVER (PARTITION BY clock ORDER BY known.end_ns - meetings.end_ns) AS place,
           count(*) OVER (PARTITION BY clock) AS count
    FROM known CROSS JOIN meetings USING (meeting)
    WHERE clock NOT IN (SELECT clock FROM clocks)
)
SELECT clock, ns FROM differences WHERE place = count / 2 + 1;
