path: trips.parquet
key: [id]
checks:
  - {column: station_id, references: stations}
  - max_removed: 5%
  - name: no bike is faster than 45 km/h
    sql: SELECT id, km, minutes FROM trips WHERE km / minutes * 60 > 45
