package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"go.yaml.in/yaml/v3"
)

// Path returns where the config file is, or would be.
func Path() (string, error) {
	if path := os.Getenv("VARVE_CONFIG"); path != "" {
		return path, nil
	}
	if dir := os.Getenv("XDG_CONFIG_HOME"); dir != "" {
		return filepath.Join(dir, "varve", "config.yaml"), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("%w; name a config file with VARVE_CONFIG", err)
	}
	return filepath.Join(home, ".config", "varve", "config.yaml"), nil
}

func fromFile() (s Settings, err error) {
	if path, pathErr := Path(); pathErr == nil { // without a home there is no file
		s.Source = path
		err = readYAML(path, &s)
	}
	return s, err
}

// readYAML leaves into as it is if there is no such file.
func readYAML(path string, into any) error {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil {
		err = yaml.Unmarshal(data, into)
	}
	if err != nil {
		return fmt.Errorf("read the settings in %s: %w", path, err)
	}
	return nil
}

// Create writes a config file that only its owner can read, and returns its
// path. It never replaces one: the error is then fs.ErrExist.
func Create(s Settings) (path string, err error) {
	if path, err = Path(); err != nil {
		return "", err
	}
	data, err := yaml.Marshal(s)
	if err != nil {
		return path, err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return path, err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return path, err
	}
	_, err = f.Write(data)
	if err = errors.Join(err, f.Sync(), f.Close()); err != nil {
		return path, errors.Join(err, os.Remove(path))
	}
	return path, nil
}
