package checksum

import (
	"encoding/hex"
	"testing"

	"varve.example/varve/internal/check"
)

func (a *Algorithm) of(data []byte) []byte {
	h := a.New()
	h.Write(data)
	return h.Sum(nil)
}

func TestPublishedCheckValues(t *testing.T) {
	for name, want := range map[string]string{"crc32": "cbf43926", "crc32c": "e3069283", "crc64nvme": "ae8b14860a799888"} {
		check.Equal(t, hex.EncodeToString(Named(name).of([]byte("123456789"))), want)
	}
}

func TestJoinedCRCsEqualTheWhole(t *testing.T) {
	data := check.Noise(1, 100_000)
	for _, a := range All[:3] {
		check.Equal(t, a.Join(nil, a.of(data), int64(len(data))), a.of(data))
		for _, cut := range []int{0, 1, 4096, 77_777, len(data)} {
			check.Equal(t, a.Join(a.of(data[:cut]), a.of(data[cut:]), int64(len(data)-cut)), a.of(data))
		}
	}
}
