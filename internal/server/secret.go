package server

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"varve.example/varve/internal/auth"
	"varve.example/varve/internal/localfs"
)

func secretPath(data string) string { return filepath.Join(data, "secret.key") }

// loadSecret returns the secret that encrypts stored credentials. Unless one is
// given, it is the text in the data folder, which is made if need be. The caller
// holds the folder's lock.
func (c *Config) loadSecret() ([]byte, error) {
	if c.Secret != "" {
		return []byte(c.Secret), nil
	}
	secret, err := os.ReadFile(secretPath(c.Data))
	if errors.Is(err, fs.ErrNotExist) {
		random := make([]byte, auth.SecretSize)
		_, _ = rand.Read(random) // documented never to fail
		secret = fmt.Appendf(nil, "%x\n", random)
		err = localfs.Explain(localfs.Replace(secretPath(c.Data), ".secret", func(f *os.File) error {
			_, err := f.Write(secret)
			return err
		}))
	}
	if secret = bytes.TrimSpace(secret); err == nil && len(secret) < minSecret {
		return nil, fmt.Errorf("%s is damaged: it has fewer than %d characters", secretPath(c.Data), minSecret)
	}
	return secret, err
}
