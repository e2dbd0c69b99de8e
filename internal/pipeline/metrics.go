package pipeline

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"varve.example/varve/internal/wire"
	"varve.example/varve/internal/yamlfile"
)

// The limits of a file of metrics: its bytes, its values, and the length of a list that is not passed over as a curve.
const maxMetricsFile, maxMetrics, maxList = 64 << 20, 5000, 32

// readMetrics returns the values in a file of JSON or YAML. Nested ones have their names joined by dots.
func (at *site) readMetrics(path string) (map[string]any, error) {
	path, err := at.local(path)
	if err != nil {
		return nil, err
	}
	f, err := os.OpenInRoot(at.top, path)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(f, maxMetricsFile+1))
	if err = cmp.Or(err, f.Close()); err != nil {
		return nil, err
	} else if len(data) > maxMetricsFile {
		return nil, fmt.Errorf("it has more than %d MiB", maxMetricsFile>>20)
	}
	var top map[string]any
	if data = bytes.TrimPrefix(data, []byte("\uFEFF")); json.Unmarshal(data, &top) != nil { // Python writes NaN, which is text to YAML
		if err := yamlfile.Decode(data, &top, false); err != nil {
			return nil, fmt.Errorf("it must be names and values in JSON or YAML: %w", err)
		}
	}
	all := map[string]any{}
	if flatten(all, "", top); len(all) > maxMetrics {
		return nil, fmt.Errorf("it has more than %d values", maxMetrics)
	} else if len(all) == 0 {
		return nil, errors.New("it has no values")
	}
	return all, nil
}

func flatten(into map[string]any, name string, value any) {
	inside := func(key, v any) { flatten(into, strings.TrimPrefix(fmt.Sprint(name, ".", key), "."), v) }
	switch v := value.(type) {
	case nil:
	case map[string]any:
		for key, v := range v {
			inside(key, v)
		}
	case map[any]any:
		for key, v := range v {
			inside(fmt.Sprint(key), v)
		}
	case []any:
		for i := 0; i < len(v) && len(v) <= maxList; i++ {
			inside(fmt.Sprint(i), v[i])
		}
	case time.Time:
		into[name] = v.Format(time.RFC3339Nano)
	default:
		if into[name] = v; !wire.IsMetric(v) {
			into[name] = fmt.Sprint(v)
		}
	}
}
