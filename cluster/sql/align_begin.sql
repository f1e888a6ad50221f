-- When each clock saw the end of each collective that all members leave together. With a single
-- clock there is nothing to compare.
CREATE TEMP TABLE meetings AS
SELECT printf('%s %s %s %s', sequence, iif(is_mpi, '', step || '.' || repeat), name, group_name)
           AS meeting,
       clock,
       min(start_unix_ns + start_ns + spans.wall_ns) AS end_ns
FROM spans CROSS JOIN ranks USING (rank) CROSS JOIN recordings ON id = recording
WHERE (SELECT count(DISTINCT clock) FROM recordings) > 1 AND sequence IS NOT NULL
  AND CASE WHEN is_mpi THEN name IN ('MPI_Barrier', 'MPI_Allreduce', 'MPI_Allgather',
                                     'MPI_Allgatherv', 'MPI_Alltoall')
           ELSE name NOT LIKE '%send%' AND name NOT LIKE '%recv%' AND name NOT LIKE '%receive%'
                AND name NOT LIKE '%cast%' END
GROUP BY meeting, clock;
CREATE INDEX meetings_by_name ON meetings (meeting);

CREATE TEMP TABLE clocks (clock TEXT PRIMARY KEY, correction_ns INTEGER);
INSERT INTO clocks
SELECT clock, 0 FROM ranks JOIN recordings ON id = recording
ORDER BY clock NOT IN (SELECT clock FROM meetings), rank LIMIT 1;
