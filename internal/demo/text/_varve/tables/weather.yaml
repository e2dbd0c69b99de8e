path: weather.csv
key: [day]
checks:
  - {column: sky, values: [clear, cloudy, rain, snow]}
