package config

import (
	"os"
	"path/filepath"
)

func fromLakectlVariables() (Settings, error) {
	return variables("LAKECTL_SERVER_ENDPOINT_URL", "LAKECTL_CREDENTIALS_ACCESS_KEY_ID", "LAKECTL_CREDENTIALS_SECRET_ACCESS_KEY"), nil
}

func fromLakectlFile() (s Settings, err error) {
	var file struct {
		Server struct {
			EndpointURL string `yaml:"endpoint_url"`
		}
		Credentials Settings // its keys have the same names as ours
	}
	if home, homeErr := os.UserHomeDir(); homeErr == nil {
		path := filepath.Join(home, ".lakectl.yaml")
		err = readYAML(path, &file)
		s = Settings{file.Server.EndpointURL, file.Credentials.AccessKeyID, file.Credentials.SecretAccessKey, path}
	}
	return s, err
}
