package usertime

import (
	"testing"

	"varve.example/varve/internal/check"
)

func TestDurations(t *testing.T) {
	for text, want := range map[string]string{"0": "0s", "0d": "0s", "7d": "7d", "48h": "2d", "90m": "1h30m0s", "": "", "7": "", "-1s": "", "-1d": "", "1.5d": "", "999999d": ""} {
		var d Duration
		got := ""
		if d.Set(text) == nil {
			got = d.String()
		}
		check.Equal(t, []string{text, got}, []string{text, want})
	}
}
