path: stations.csv
key: [id]
checks:
  - not_null: [name, district]
  - unique: [name]
  - {column: docks, min: 1, max: 60}
