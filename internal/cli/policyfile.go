package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"go.yaml.in/yaml/v3"

	"varve.example/varve/internal/wire"
)

// readStatements reads a policy's file, or with "-" standard input.
func (a *app) readStatements(file string) ([]wire.Statement, error) {
	data, err := a.readFile(file)
	if err != nil {
		return nil, err
	}
	if file == "-" {
		file = "standard input"
	}
	statements, err := parseStatements(data)
	if err != nil {
		return nil, fmt.Errorf("read the policy in %s: %w; 'varve policy show FSReadAll --json' prints an example", file, err)
	}
	return statements, nil
}

// parseStatements reads JSON or YAML. It refuses whatever it would have to leave
// out: a policy without its misspelt condition grants more than was meant.
func parseStatements(data []byte) (_ []wire.Statement, err error) {
	if data = bytes.TrimPrefix(data, []byte("\ufeff")); !json.Valid(data) {
		if data, err = yamlToJSON(data); err != nil {
			return nil, err
		}
	}
	var p wire.Policy
	d := json.NewDecoder(bytes.NewReader(data))
	d.DisallowUnknownFields()
	err = d.Decode(&p)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
		return nil, fmt.Errorf("%s cannot be of the type %s", wrong.Field, wrong.Value)
	} else if ok || err == nil && len(p.Statement) == 0 {
		return nil, errors.New(`it has no list named "statement"`)
	}
	return p.Statement, err
}

func yamlToJSON(data []byte) ([]byte, error) {
	var document, another any
	d := yaml.NewDecoder(bytes.NewReader(data))
	if err := d.Decode(&document); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if err := d.Decode(&another); !errors.Is(err, io.EOF) {
		return nil, errors.New("something follows its first document")
	}
	return json.Marshal(document)
}
