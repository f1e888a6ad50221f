interval: &period 1m 30s
dumps:
  - &first {format: JSON, every: *period, dir: ~/d}
  - {<<: [*first], format: csv}
operators:
-	name: >
          folded
  match: {env: [A, "B=\x41"]}
