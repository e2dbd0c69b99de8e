package demo

import "slices"

const main = "main"

// The tables that are loaded.
const stationsFile, weatherFile, tripsFile = "stations.csv", "weather.csv", "trips.parquet"

// story is the repository's history. text/README.md tells users of its branches and pull requests.
var story = []func(*builder){firstHalf, secondHalf, reports, proposals, meanwhile}

func firstHalf(b *builder) {
	b.putTexts(main, "README.md")
	b.put(main, stationsFile, stationsCSV(b.town.stations))
	b.putMade(main, mapsOf(b.town.stations), mapFiles()...)
	b.commit(main, "Add the stations and their maps")

	b.put(main, weatherFile, weatherCSV(b.town.days[:halfYear], true))
	b.putParquet(main, tripsFile, b.town.tripsCSV(halfYear))
	b.commit(main, "Load trips and weather for January to June")

	b.putTexts(main, "_varve/tables/stations.yaml", "_varve/tables/trips.yaml", "_varve/tables/weather.yaml", "_lakefs_actions/review.yaml")
	b.commit(main, "Declare keys and checks, and add a hook")
	b.tag("v1")
}

func secondHalf(b *builder) {
	const load, repair = "second-half", "repair-wind"
	b.branch(load)
	b.put(load, weatherFile, weatherCSV(b.town.days[:year], true))
	b.commit(load, "Load the weather for July to December")
	b.putParquet(load, tripsFile, b.town.tripsCSV(year))
	b.commit(load, "Load the trips for July to December")

	b.branch(repair)
	b.put(repair, weatherFile, weatherCSV(b.town.days[:halfYear], false))
	b.commit(repair, "Fill in the wind for the week that its gauge was down")

	b.put(main, "raw/crime.txt", crimeReport())
	b.commit(main, "Add a messy report to ingest by example")
	b.merge(load, "", "Merge the second half of 2025")
	id := b.propose(repair, "Fill in the missing wind", "`main` has gained half a year of rows in the same file since this branched. The rows merge by their key.")
	b.merge(repair, id, "Merge the repaired wind")
}

func reports(b *builder) {
	b.derive(main, "reports/daily.parquet", `SELECT day, count(*) AS trips, sum(fare) AS revenue, temp_c, rain_mm, sky
FROM trips JOIN weather USING (day)
GROUP BY ALL ORDER BY day`, "Derive daily totals")
	b.derive(main, "reports/monthly.csv", `SELECT CAST(date_trunc('month', day) AS DATE) AS month, sum(trips) AS trips, sum(revenue) AS revenue
FROM 'reports/daily.parquet'
GROUP BY ALL ORDER BY month`, "Derive monthly totals")
	b.derive(main, "reports/districts.csv", `SELECT district, sum(trips) AS trips, sum(docks) AS docks
FROM stations JOIN (SELECT station_id, count(*) AS trips FROM trips GROUP BY station_id) ON id = station_id
GROUP BY ALL ORDER BY district`, "Derive trips and docks by district")
	b.tag("v2")
}

func proposals(b *builder) {
	const harbour, audit = "harbour-extension", "dock-audit"
	extended := extendHarbour(b.town.stations)
	b.branch(harbour)
	b.put(harbour, stationsFile, stationsCSV(extended))
	b.putMade(harbour, mapsOf(extended), mapFile(harbourDistrict))
	b.commit(harbour, "Open three stations at the harbour, and enlarge two")
	b.propose(harbour, "Extend the network at the harbour",
		"Opens three stations, adds docks to two, and redraws the map.\n\nNo cell that it changes has changed on `main`, so it merges cleanly.",
		"The new stations are on `maps/harbour.png`. Compare the two versions before you merge.")

	b.branch(audit)
	b.put(audit, stationsFile, stationsCSV(withDocks(b.town.stations, map[int]int{3: -1, 12: -2, 14: -1, 21: -3})))
	b.commit(audit, "Take broken docks out of the count")
	b.propose(audit, "Correct the number of docks",
		"Four stations have fewer working docks than the table says.\n\n`main` has changed two of the same cells since, so choose a side for each.")
}

func meanwhile(b *builder) {
	const fares, january = "new-fares", "january"
	b.put(main, stationsFile, stationsCSV(withDocks(b.town.stations, map[int]int{3: 8, 12: 6, 17: 4})))
	b.commit(main, "Enlarge three stations") // which makes reports/districts.csv stale

	b.branch(fares)
	b.sql(fares, "UPDATE trips SET fare = fare + 1.5 WHERE bike = 'electric'")
	b.commit(fares, "Try a surcharge on electric bikes")

	b.branch(january)
	b.put(january, weatherFile, weatherCSV(b.town.days, false))
	b.put(january, "notes/january.md", []byte("# January\n\nThe weather is in up to the 14th. Commit once the trips have come too.\n"))
}

// withDocks returns the stations with docks added to some, by id.
func withDocks(stations []station, added map[int]int) []station {
	stations = slices.Clone(stations)
	for i := range stations {
		stations[i].docks += added[stations[i].id]
	}
	return stations
}

func extendHarbour(stations []station) []station {
	stations = withDocks(stations, map[int]int{28: 6, 31: 4})
	for i, name := range []string{"Ferry Terminal", "Lighthouse", "Dry Dock"} {
		stations = append(stations, station{
			id: len(stations) + 1, name: name, district: harbourDistrict, opened: dateOf(year + 4), docks: 24 - 4*i, elevation: 2 + i,
			block: stationsEach + i,
		})
	}
	return stations
}
