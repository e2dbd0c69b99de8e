package demo

import (
	"fmt"
	"math"
	"math/rand/v2"
	"time"
)

// Days are counted from 1 January 2025. The weather goes on a little into the next year.
const halfYear, year, lastDay = 181, 365, 379

func dateOf(day int) time.Time { return time.Date(2025, time.January, 1+day, 0, 0, 0, 0, time.UTC) }

func seeded(stream int) *rand.Rand { return rand.New(rand.NewPCG(2025, uint64(stream))) }

// The streams of random numbers. Each district has its own, from districtStream on.
const (
	stationStream = iota
	weatherStream
	tripStream
	crimeStream
	districtStream
)

const stationsEach, harbourDistrict = 9, 3

var districts = []struct {
	name      string
	elevation float64
	stations  [stationsEach]string
}{
	{"Old Town", 24, [...]string{"Market Square", "Town Hall", "Central Station", "Cathedral", "Clock Tower", "Mint Street", "Theatre", "West Gate", "Corn Exchange"}},
	{"University", 48, [...]string{"Library", "Science Park", "Main Campus", "Botanic Garden", "Sports Hall", "Hospital", "Art School", "College Road", "Print Works"}},
	{"Hillside", 110, [...]string{"Observatory", "Water Tower", "Quarry Lane", "Orchard Way", "High Common", "Beacon Road", "Old Mill", "Reservoir", "Pine Walk"}},
	harbourDistrict: {"Harbour", 6, [...]string{"Fish Market", "Customs House", "North Pier", "Marina", "Rope Walk", "Aquarium", "Salt Wharf", "Sea Baths", "Canal Lock"}},
}

// town is all that is invented.
type town struct {
	stations []station
	days     []weather
}

type station struct {
	id, district     int
	name             string
	opened           time.Time
	docks, elevation int
	// block is its place on the district's map.
	block int
}

type weather struct {
	temperature, rain, wind float64
	sky                     string
}

func newTown() *town {
	t, r := &town{}, seeded(stationStream)
	for d, district := range districts {
		for i, name := range district.stations {
			elevation := district.elevation * (0.6 + 0.8*r.Float64())
			t.stations = append(t.stations, station{
				id: len(t.stations) + 1, district: d, name: name, block: i, opened: dateOf(-100 - 300*(len(districts)-d) - r.IntN(600)),
				docks: int(28 - elevation/8 + 8*r.Float64()), elevation: int(elevation),
			})
		}
	}
	r = seeded(weatherStream)
	var spell float64 // of warmth or cold, which lasts some days
	for day := range lastDay {
		spell = 0.7*spell + 1.8*r.NormFloat64()
		w := weather{temperature: 11 - 9*math.Cos(2*math.Pi*float64(day-20)/year) + spell, wind: 6 + 5*r.ExpFloat64(), sky: "cloudy"}
		switch cloud := r.Float64() - w.temperature/80; {
		case cloud > 0.6 && w.temperature < 1.5:
			w.sky, w.rain = "snow", 0.5+3*r.ExpFloat64()
		case cloud > 0.6:
			w.sky, w.rain, w.wind = "rain", 0.5+5*r.ExpFloat64(), w.wind+7
		case cloud < 0.25:
			w.sky = "clear"
		}
		t.days = append(t.days, w)
	}
	return t
}

func stationsCSV(stations []station) []byte {
	out := []byte("id,name,district,opened,docks,elevation_m\n")
	for _, s := range stations {
		out = fmt.Appendf(out, "%d,%s,%s,%s,%d,%d\n", s.id, s.name, districts[s.district].name, s.opened.Format(time.DateOnly), s.docks, s.elevation)
	}
	return out
}

// weatherCSV lacks the wind of a week in March, if it is to have a gap.
func weatherCSV(days []weather, gap bool) []byte {
	out := []byte("day,sky,temp_c,rain_mm,wind_kmh\n")
	for day, w := range days {
		wind := fmt.Sprintf("%.0f", w.wind)
		if gap && day/7 == 10 {
			wind = ""
		}
		tenths := int(math.Round(w.temperature * 10)) // which is never -0
		out = fmt.Appendf(out, "%s,%s,%.1f,%.1f,%s\n", dateOf(day).Format(time.DateOnly), w.sky, float64(tenths)/10, w.rain, wind)
	}
	return out
}

// tripsCSV has those of the first days. Warm, dry days have more, and casual riders go further and slower.
func (t *town) tripsCSV(days int) []byte {
	out, r, id := []byte("id,day,station_id,rider,bike,km,minutes,fare\n"), seeded(tripStream), 0
	for day, w := range t.days[:days] {
		casual := 0.15 + w.temperature/100
		if weekday := dateOf(day).Weekday(); weekday == time.Saturday || weekday == time.Sunday {
			casual += 0.3
		}
		for range max(int((9+0.9*w.temperature)/(1+w.rain/12)+2*r.NormFloat64()), 1) {
			from := t.stations[min(r.IntN(len(t.stations)), r.IntN(2*len(t.stations)))]
			rider, bike, km, speed, unlock, perMinute := "member", "classic", 2.4*math.Exp(0.42*r.NormFloat64()), 14.0, 0.5, 0.08
			if r.Float64() < casual {
				rider, km, speed, unlock = "casual", km*1.4, 11.5, 1.2
			}
			if r.Float64() < 0.3+float64(from.elevation)/250 {
				bike, km, speed, perMinute = "electric", km*1.25, speed*1.5, 0.16
			}
			minutes := math.Ceil(km / speed * 60 * math.Exp(0.15*r.NormFloat64()))
			id++
			out = fmt.Appendf(out, "%d,%s,%d,%s,%s,%.2f,%.0f,%.2f\n", id, dateOf(day).Format(time.DateOnly), from.id, rider, bike, km, minutes, unlock+perMinute*minutes)
		}
	}
	return out
}
